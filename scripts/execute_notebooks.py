"""Run notebooks and store their outputs, in a form that reads well without a kernel.

Usage: python scripts/execute_notebooks.py NOTEBOOK...
"""

import sys
from pathlib import Path

from kit.reports.execute import execute_notebook

if __name__ == "__main__":
    for name in sys.argv[1:]:
        execute_notebook(Path(name))
        print(f"{name}: {Path(name).stat().st_size // 1000} KB")
