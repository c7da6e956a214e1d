"""Make a notebook from a Markdown template, in which each block of Python becomes a code cell."""

import re

import nbformat
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

from kit.reports.rendering import render

KERNEL = {"name": "python3", "display_name": "Python 3 (ipykernel)", "language": "python"}
# No escaped text and no literal can start a line with a fence or a heading.
_CODE = re.compile(r"^```python\n(.*?)\n```$", re.M | re.S)
_SECTION = re.compile(r"^(?=## )", re.M)


def notebook_from(template: str, **values: object) -> nbformat.NotebookNode:
    cells = []
    for index, part in enumerate(_CODE.split(render(template, **values))):
        if index % 2:
            cells.append(new_code_cell(part))
        else:
            sections = (section.strip() for section in _SECTION.split(part))
            cells += [new_markdown_cell(section) for section in sections if section]
    for index, cell in enumerate(cells):
        cell.id = f"cell-{index}"  # so that the same notebook has the same bytes
    notebook: nbformat.NotebookNode = new_notebook(cells=cells, metadata={"kernelspec": KERNEL})
    return notebook


def notebook_bytes(notebook: nbformat.NotebookNode) -> bytes:
    return f"{nbformat.writes(notebook)}\n".encode()
