"""Running TVM's snapshots without compiling them."""

import numpy as np
import pytest
from support import onnx_text

import kit
from kit.analysis.check.preparing import call_on
from kit.analysis.trace import record_trace
from kit.compilers.registry import configure, open_build, select_one
from kit.core.errors import Failure
from kit.execution.job import Job

NEWEST = "tvm@0.27.0.post1"


def interpreted(program, on=NEWEST, names=None):
    """For each snapshot of one of these names, or for all: its outputs, or else a verdict."""
    setup = configure(select_one(on), None, {}, True)
    call, build = call_on(program, setup), open_build(setup.toolchain)
    results = []
    for snapshot in record_trace(program, setup, complete=True):
        if names is None or snapshot.name in names:
            with Job(setup.options) as job:
                try:
                    outputs = build.evaluate(program, snapshot, call.interface, call.inputs, job)
                    results.append([output.tolist() for output in outputs])
                except Failure as failure:
                    results.append(failure.verdict)
    return results


def kernel(body):
    source = f"""
@T.prim_func(s_tir=True)
def main(x: T.Buffer((2,), "int32"), y: T.Buffer((2,), "int32")):
    for i in range(2):
        {body}
"""
    return kit.Program.from_relax(source, inputs=[[1, 2**30]])


def test_every_snapshot_of_a_right_program_agrees_with_the_reference():
    graph = "g (float[N,3] x) => (float[N] y) { e = Exp (x)\n"
    graph += "y = ReduceMean <axes = [1], keepdims = 0> (e) }"
    x = np.float32([[1, -2, 0.5], [0, 3, -1]])
    program = kit.Program.from_onnx(onnx_text(graph), inputs=[x])
    for result in interpreted(program, "tvm@0.25.0"):
        np.testing.assert_allclose(result, [np.exp(x).mean(1)], rtol=1e-5)


@pytest.mark.parametrize(
    ("case", "names", "results"),
    [
        ("tvm-isinf-one-sign", ["input"], [[[True, False, True]]]),
        ("tvm-expand-runtime-shape", ["input"], ["runtime-error"]),
        ("tvm-dynamic-empty-reduction", ["input", "LegalizeOps"], [[[1, 1, 1]], "runtime-error"]),
        (
            "tvm-fnuz-exponent-bias",
            ["tirx.NarrowDataType", "tirx.FP8ComputeLegalize"],
            [[[0.5, 1, -3]], [[1, 2, -6]]],
        ),
        ("tvm-19572-relu-nan", ["input", "LegalizeOps"], ["untested", "untested"]),
    ],
)
def test_bugs_that_no_release_has_fixed(case, names, results):
    assert interpreted(kit.Case(case).program(), names=names) == results


@pytest.mark.parametrize(
    ("body", "verdict"),
    [
        ("y[i] = x[i + 1]", "runtime-error"),
        ("y[i] = x[i] * 2", "untested"),
        ('y[i] = T.call_extern("int32", "abs", x[i])', "untested"),
    ],
)
def test_what_has_no_meaning_is_told_from_what_is_not_known(body, verdict):
    assert interpreted(kernel(body), names=["input"]) == [verdict]


def test_a_wrong_pass_of_the_scripts_own_that_edits_in_place():
    script = """
@I.ir_module
class Module:
    @R.function
    def main(x: R.Tensor((2,), "float32")):
        return R.negative(x)

@tvm.transform.module_pass(opt_level=0, name="DropNegation")
def drop(mod, context):
    main = mod["main"]
    mod["main"] = tvm.relax.Function(main.params, main.params[0], attrs=main.attrs)
    return mod

mod = drop(Module)
"""
    program = kit.Program.from_relax(script, inputs=[[1, 2]], expected=[[-1, -2]])
    assert interpreted(program, names=["input", "DropNegation"]) == [[[-1, -2]], [[1, 2]]]
