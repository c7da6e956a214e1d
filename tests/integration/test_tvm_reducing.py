"""Taking Relax apart, and writing the test for the fix."""

import numpy as np
import pytest
from support import REPORTS

import kit
from kit.compilers.registry import configure, open_build, select_one
from kit.core.errors import Failure
from kit.core.graph import Cut
from kit.execution.job import Job

OLD, MIDDLE, NEWEST = "tvm@0.25.0", "tvm@0.26.0", "tvm@0.27.0.post1"
KERNELS = """
@I.ir_module
class Module:
    @T.prim_func(s_tir=True, private=True)
    def keep(x: T.Buffer((8,), "int32"), out: T.Buffer((8,), "int32")):
        for i in range(8):
            out[i] = T.if_then_else((i * 20 + 15) % 16 < 12, x[i], 0)

    @T.prim_func(s_tir=True, private=True)
    def twice(x: T.Buffer((8,), "int32"), out: T.Buffer((8,), "int32")):
        for i in range(8):
            out[i] = x[i] * 2

    @R.function
    def main(x: R.Tensor((8,), "int32")):
        cls = Module
        a = R.call_tir(cls.twice, (x,), R.Tensor((8,), "int32"))
        with R.dataflow():
            b = R.abs(a)
            R.output(b)
        c = R.call_tir(cls.keep, (b,), R.Tensor((8,), "int32"))
        return R.add(c, R.const([1, 2, 3, 4, 5, 6, 7, 8], "int32"))
"""


def test_a_reduction_keeps_one_kernel_and_parses_on_the_good_release():
    x = np.arange(1, 9, dtype=np.int32)
    kept = np.where((np.arange(8) * 20 + 15) % 16 < 12, 2 * x, 0)
    reduced = kit.reduce(kit.Program.from_relax(KERNELS, inputs=[x], expected=[kept + x]), OLD)
    text = reduced.program.text
    assert "def keep" in text and not any(word in text for word in ("twice", "R.abs", "R.add"))
    assert [kit.check(reduced.program, on).verdict for on in (OLD, MIDDLE)] == ["wrong", "ok"]


def test_a_part_of_a_built_module_keeps_the_scripts_passes():
    script = """
from tvm import relax
builder = relax.BlockBuilder()
x = relax.Var("x", R.Tensor((tvm.tirx.Var("n", "int64"), 2), "float32"))
with builder.function("main", [x]):
    y = builder.emit(R.add(R.abs(R.exp(x)), R.const([1, 2], "float32")))
    builder.emit_func_output(y)
passes = [relax.transform.LegalizeOps()]
passes.append(relax.transform.DeadCodeElimination())
mod = tvm.transform.Sequential(passes)(builder.get())
"""
    setup = configure(select_one(NEWEST), None, {}, True)
    with Job(setup.options) as job:
        graph = open_build(setup.toolchain).graph(kit.Program.from_relax(script), job)
    last = graph.nodes[2]
    text = graph.extract(Cut([2], last.inputs, last.outputs), {})[0].decode()
    assert "DeadCodeElimination" in text and "builder" not in text and "R.exp" not in text
    part = kit.Program.from_relax(text, inputs=[[[1, 1]]], expected=[[[2, 3]]])
    assert kit.check(part, OLD).verdict == "ok"


def bare_kernel():
    folder = REPORTS / "tvm-19978-floormod-bound"
    values = {"inputs": [folder / "input_0.npy"], "expected": [folder / "expected_0.npy"]}
    return kit.Program.load(folder / "tir_only.py", **values)


@pytest.mark.parametrize(
    ("program", "bad", "good", "mode"),
    [
        (kit.Case("tvm-20053-lppool-p1").program(), OLD, MIDDLE, "compile"),
        (kit.Case("tvm-19936-bucketize-dtype").program(), OLD, MIDDLE, "compile"),
        (bare_kernel(), OLD, NEWEST, "compile"),
        (kit.Case("relax-pad").program(), "tvm@0.19.0", "tvm@0.21.0", "round-trip"),
    ],
    ids=["wrong values", "an error", "a bare kernel", "a round trip"],
)
def test_a_written_test_fails_until_the_fix(program, bad, good, mode):
    options = {"mode": mode} if mode == "round-trip" else {}
    failure = kit.check(program, bad, **options)
    setup = configure(select_one(bad), None, options, True)
    with Job(setup.options) as job:
        test = open_build(setup.toolchain).end_to_end_test(program, failure, job)
        with pytest.raises(Failure) as raised:
            open_build(setup.toolchain).run_test(test, job)
        assert raised.value.verdict == failure.verdict, raised.value.message
        open_build(select_one(good)).run_test(test, job)
    assert "kit" not in test.text and "mcpu" not in test.text
