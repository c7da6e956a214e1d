"""Execute a notebook, and store outputs that read well without a kernel."""

from pathlib import Path

import nbformat
from nbclient import NotebookClient

CELL_SECONDS = 1800
_LIVE_WIDGET = "application/vnd.jupyter.widget-view+json"


def execute_notebook(path: Path) -> None:
    notebook = nbformat.read(path, as_version=4)
    NotebookClient(
        notebook,
        timeout=CELL_SECONDS,
        record_timing=False,
        store_widget_state=False,
        resources={"metadata": {"path": str(path.parent)}},
    ).execute()
    for cell in notebook.cells:
        if cell.cell_type == "code":
            # A stored widget has no kernel behind it; its still picture is shown instead.
            for output in cell.outputs:
                output.get("data", {}).pop(_LIVE_WIDGET, None)
            cell.outputs = [output for output in cell.outputs if output.get("data", True)]
    notebook.metadata.language_info = {"name": "python", "pygments_lexer": "ipython3"}
    nbformat.write(notebook, path)
