"""Make a notebook from a Markdown template, in which each block of Python becomes a code cell."""

import json
import re
from typing import Any

from kit.reports.rendering import render

KERNEL = {"name": "python3", "display_name": "Python 3 (ipykernel)", "language": "python"}
# No escaped text and no literal can start a line with a fence or a heading.
_CODE = re.compile(r"^```python\n(.*?)\n```$", re.M | re.S)
_SECTION = re.compile(r"^(?=## )", re.M)


def notebook_from(template: str, **values: object) -> bytes:
    """Return the notebook's file, as plain JSON, since nbformat takes seconds to import."""
    cells: list[dict[str, Any]] = []

    def add(kind: str, source: str, **fields: object) -> None:
        common = {"id": f"cell-{len(cells)}", "metadata": {}, "source": source.splitlines(True)}
        cells.append({"cell_type": kind, **common, **fields})

    for index, part in enumerate(_CODE.split(render(template, **values))):
        if index % 2:
            add("code", part, execution_count=None, outputs=[])
        else:
            for section in filter(str.strip, _SECTION.split(part)):
                add("markdown", section.strip())
    header = {"metadata": {"kernelspec": KERNEL}, "nbformat": 4, "nbformat_minor": 5}
    return f"{json.dumps({'cells': cells, **header}, indent=1, ensure_ascii=False)}\n".encode()
