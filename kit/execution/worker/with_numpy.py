"""A worker's script that starts other workers, as forks that have numpy imported already.

For a small runtime, importing numpy is most of the time that a worker takes to start. So releases
that have the same numpy share one import of it.
"""

import importlib
import sys
from pathlib import Path

import numpy


def start(packages: str, python: str, script: str, address: str, owner: int) -> None:
    """Become the Python of the environment with these packages, and serve its script."""
    own = str(Path(numpy.__file__).parents[1])
    sys.path[:] = [packages if folder == own else folder for folder in sys.path]
    for module in list(sys.modules.values()):
        if isinstance(folders := vars(module).get("__path__"), list):
            folders[:] = [folder.replace(own, packages, 1) for folder in folders]
    sys.executable = python
    sys.prefix = sys.exec_prefix = str(Path(python).parents[1])
    importlib.import_module("kit_server.start").serve_script(script, address, owner)
