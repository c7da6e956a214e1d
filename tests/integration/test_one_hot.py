"""The one-hot bug beyond its recorded verdicts, which test_recorded_verdicts.py holds."""

import re

import nbformat
import numpy as np

import kit
from kit.core.locations import NOTEBOOKS


def test_on_cuda_too_each_token_loses_exactly_its_second_expert():
    program = kit.Case("one-hot").program()
    experts, gates = map(np.array, program.inputs)
    first_only = np.eye(8)[experts[:, 0]] * gates[:, :1]
    outcome = kit.check(program, "iree@3.5.0", "cuda")
    assert outcome.verdict == "wrong"
    np.testing.assert_allclose(outcome.outputs[0], first_only, rtol=1e-6)


def test_the_sibling_is_a_bad_store_in_the_pass_that_its_case_names():
    case = kit.Case("scatter-dynamic")
    trace = kit.trace(case.program(), case.affected, **case.options())
    into_indices = re.compile(r"tensor\.store .*sizes = \[%\d+, (\d)\].*readwrite:tensor<\?x2xi32>")
    diffs = [snapshot.diff() for snapshot in trace.search(case.guilty_pass)]
    assert into_indices.findall("\n".join(line for d in diffs for line in d.removed)) == ["1"]
    assert into_indices.findall("\n".join(line for d in diffs for line in d.added)) == ["2"]


def test_the_notebooks_toggles_change_the_verdict(monkeypatch):
    monkeypatch.syspath_prepend(NOTEBOOKS)
    cells = nbformat.read(NOTEBOOKS / "04-one-hot.ipynb", 4).cells
    sources = [cell.source for cell in cells if cell.cell_type == "code"]
    names = {"BAD": "iree@3.5.0", "DYNAMIC": {"tokens": (0,), "nothing": ()}}
    for defined in ("def route", "explorer ="):
        exec(next(source for source in sources if defined in source), names)
    explorer = names["explorer"]
    controls = explorer.controls

    controls.parameters["top_k"].value = 4
    assert explorer.outcome.mismatches[0].sum() == 6 * 3
    controls.backend.value = "llvm-cpu"
    assert explorer.outcome.verdict == "ok"
    controls.backend.value = "hip"
    controls.release.value = "iree@3.6.0"
    assert explorer.outcome.verdict == "ok"
    controls.release.value = "iree@3.5.0"
    assert explorer.outcome.verdict == "wrong"
    controls.parameters["dynamic"].value = "nothing"
    assert explorer.outcome.verdict == "ok"
