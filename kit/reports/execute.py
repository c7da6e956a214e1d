"""Execute a notebook, and store outputs that read well without a kernel."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import nbformat
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import AsyncKernelManager
from nbclient import NotebookClient

CELL_SECONDS = 1800
_LIVE_WIDGET = "application/vnd.jupyter.widget-view+json"


def execute_notebook(path: Path, clean: Callable[[Any], Any] = lambda output: output) -> None:
    notebook = nbformat.read(path, as_version=4)
    NotebookClient(
        notebook,
        timeout=CELL_SECONDS,
        # This Python's kernel, whatever other kernels the user has under the same name.
        km=AsyncKernelManager(kernel_spec_manager=KernelSpecManager(kernel_dirs=[])),
        extra_arguments=["--IPKernelApp.log_level=ERROR"],
        record_timing=False,
        store_widget_state=False,
        resources={"metadata": {"path": str(path.parent)}},
    ).execute(cleanup_kc=True)
    for cell in notebook.cells:
        if cell.cell_type == "code":
            # A stored widget has no kernel behind it; its static output is shown instead.
            for output in cell.outputs:
                output.get("data", {}).pop(_LIVE_WIDGET, None)
            cell.outputs = [
                nbformat.from_dict(clean(o)) for o in cell.outputs if o.get("data", True)
            ]
    notebook.metadata.language_info = {"name": "python", "pygments_lexer": "ipython3"}
    nbformat.write(notebook, path)
