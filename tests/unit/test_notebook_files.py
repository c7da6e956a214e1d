"""What is stored in the notebooks. nbval runs them."""

import re

import nbformat
import pytest

from kit.core.locations import NOTEBOOKS


@pytest.mark.parametrize("path", sorted(NOTEBOOKS.glob("*.ipynb")), ids=lambda path: path.stem)
def test_a_notebook_reads_well_unexecuted(path):
    assert path.stat().st_size < 500_000
    cells = [cell for cell in nbformat.read(path, 4).cells if cell.cell_type == "code"]
    assert [cell.execution_count for cell in cells] == list(range(1, len(cells) + 1))
    outputs = [output for cell in cells for output in cell.outputs]
    assert outputs and not [
        o for o in outputs if o.output_type == "error" or o.get("name") == "stderr"
    ]
    assert not re.search(r"(?<![\w/+.])/(home|root|tmp|work|Users)/|widget-view", path.read_text())
    # A widget without a still leaves only its repr, and the test in JupyterLab would not find it.
    plain = [o.data["text/plain"] for o in outputs if set(o.get("data", ())) == {"text/plain"}]
    assert not [text for text in plain if re.match(r"\w+\((children|description|value)=", text)]
