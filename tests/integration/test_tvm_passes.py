"""Passes that a Relax script applies itself, and finishing TVM's snapshots on another release."""

import numpy as np
import pytest
from support import REPORTS

import kit
from kit.analysis.trace import record_trace
from kit.compilers.registry import configure, open_build, select_one
from kit.execution.job import Job

OLD, MIDDLE, NEWEST = "tvm@0.25.0", "tvm@0.26.0", "tvm@0.27.0.post1"
MODULE = """
@I.ir_module
class Module:
    @R.function
    def main(x: R.Tensor(("n", 2), "float32"), w: R.Tensor((2,), "float32")):
        return R.add(R.multiply(x, w), R.const([1, 2], "float32"))
"""


def identity_permute():
    a, b, c = np.int32([[1, 2]]), np.int32([[1, 2], [3, 4]]), np.int32([[5, -6], [7, 8]])
    path = REPORTS / "tvm-20277-identity-permute" / "model.py"
    return kit.Program.load(path, inputs=[a, b, c], expected=[a @ b @ c])


def floormod(name):
    folder = REPORTS / "tvm-19978-floormod-bound"
    values = {"inputs": [folder / "input_0.npy"], "expected": [folder / "expected_0.npy"]}
    return kit.Program.load(folder / name, **values)


def setup_of(toolchain):
    return configure(select_one(toolchain), None, {}, True)


def finished(program, ir, trace, on):
    way = next(iter(open_build(select_one(on)).resumptions(ir, trace, False).values()))
    values = {"inputs": program.inputs, "expected": program.expected}
    return kit.check(kit.Program("relax", way.ir.encode(), **values), on)


@pytest.mark.parametrize(
    ("program", "on", "guilty"),
    [
        (identity_permute(), MIDDLE, "AdjustMatmulOrder"),
        (floormod("model.py"), OLD, "tirx.StmtSimplify"),
    ],
    ids=["in the script", "below Relax"],
)
def test_one_pass_is_named(program, on, guilty):
    assert kit.blame(program, on, good=NEWEST, where=False).pass_name == guilty


@pytest.mark.parametrize("on", ["tvm@0.21.0", NEWEST])
def test_a_trace_follows_the_passes_that_led_to_a_failure(on):
    script = """
dropped = relax.transform.ToNonDataflow()(relax.transform.CallTIRRewrite()(Module))

@tvm.transform.module_pass(opt_level=0, name="Refuse")
def refuse(mod, context):
    raise ValueError("no")

with tvm.transform.PassContext(opt_level=3):
    mod = tvm.transform.Sequential([relax.transform.LegalizeOps(), refuse])(Module)
"""
    trace = kit.trace(kit.Program.from_relax(f"from tvm import relax\n{MODULE}{script}"), on)
    assert [snapshot.name for snapshot in trace] == ["input", "LegalizeOps"]
    assert (trace.verdict, trace.stopped_in) == ("compile-error", "Refuse")


def test_a_snapshot_goes_through_the_rest_of_the_script_on_another_release():
    script = """
import numpy
from tvm import relax
bind = relax.transform.BindParams("main", {"w": numpy.float32([3, 4])})
mod = tvm.transform.Sequential([relax.transform.LegalizeOps(), bind])(Module)
"""
    program = kit.Program.from_relax(MODULE + script, inputs=[[[1, 1]]], expected=[[[4, 6]]])
    trace = record_trace(program, setup_of(NEWEST), complete=True)
    for snapshot in (trace.after("LegalizeOps"), trace.after("tirx.FlattenBuffer")):
        outcome = finished(program, snapshot.text, trace, MIDDLE)
        assert outcome.verdict == "ok", outcome.message


def test_a_pass_below_relax_is_replayed_by_either_release():
    program = floormod("tir_only.py")
    trace = record_trace(program, setup_of(OLD), complete=True)
    verdicts = []
    for setup in map(setup_of, (OLD, MIDDLE)):
        with Job(setup.options) as job:
            ir = open_build(setup.toolchain).replay(trace.after("tirx.StmtSimplify"), job)
        verdicts.append(finished(program, ir, trace, MIDDLE).verdict)
    assert verdicts == ["wrong", "ok"]
