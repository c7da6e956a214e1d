"""On programs that compile rightly, the interpreter is right wherever it answers."""

from pathlib import Path

import numpy as np
import pytest
from support import onnx_text

import kit
from kit.analysis.check.interpret import interpret
from kit.compilers.registry import configure, select_one

RELEASE = "iree@3.14.0"
REPORTS = Path(__file__).parents[1] / "reports"
MODELS = [
    """m (float[1,2,6,6] x, float[3,2,3,3] w) => (float[1,3,3,3] y) {
        c = Conv<pads = [1, 1, 1, 1]>(x, w)
        r = Relu(c)
        y = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(r)
    }""",
    """m (float[N,4] x, float[4,5] w) => (float[N,5] y, float[N,1] best) {
        p = MatMul(x, w)
        y = Softmax(p)
        best = ReduceMax<axes = [1]>(p)
    }""",
    """m (uint8[2,3] a, uint8[2,3] b) => (float[3,4] y) {
        most = Max(a, b)
        both = Concat<axis = 0>(most, a)
        turned = Transpose(both)
        y = Cast<to = 1>(turned)
    }""",
]


def interpreted(program):
    return interpret(program, configure(select_one(RELEASE), None, {}))


@pytest.mark.parametrize("model", MODELS)
def test_from_onnx_ops_through_torch_to_linalg(model):
    program = kit.Program.from_onnx(onnx_text(model))
    outcome, trace = kit.check(program, RELEASE), kit.trace(program, RELEASE)
    assert outcome.verdict == "ok"
    for name in (
        "input",
        "convert-torch-onnx-to-torch",
        "torch-finalizing-backend-type-conversion",
    ):
        outputs = interpreted(kit.Program.from_mlir(trace.after(name).text, inputs=outcome.inputs))
        for got, want in zip(outputs, outcome.expected, strict=True):
            np.testing.assert_allclose(got, want, rtol=1e-4, atol=1e-5, err_msg=name)


@pytest.mark.parametrize(
    "name", ["iree-23381-jax-cumsum-gradient", "iree-24719-vmap-scatter", "iree-gather-clamp"]
)
def test_stablehlo_gives_what_xla_gave(name):
    folder = REPORTS / name
    outputs = interpreted(
        kit.Program.load(folder / "model.mlir", inputs=sorted(folder.glob("input_*")))
    )
    for got, path in zip(outputs, sorted(folder.glob("expected_*")), strict=True):
        np.testing.assert_allclose(got, np.load(path), rtol=1e-4, atol=1e-5)


READ = """
func.func @main(%x: tensor<4xf32>, %i: tensor<i32>, %used: tensor<i1>) -> tensor<f32> {
  %n = tensor.extract %i[] : tensor<i32>
  %at = arith.index_cast %n : i32 to index
  %read = tensor.extract %x[%at] : tensor<4xf32>
  %c = tensor.extract %used[] : tensor<i1>
  %zero = arith.constant 0.0 : f32
  %y = arith.select %c, %read, %zero : f32
  %t = tensor.from_elements %y : tensor<f32>
  return %t : tensor<f32>
}
"""


def test_a_read_out_of_bounds_counts_only_if_the_result_depends_on_it():
    def read(index, used):
        inputs = [np.arange(4, dtype="f4"), np.int32(index), np.bool_(used)]
        return interpreted(kit.Program.from_mlir(READ, inputs=inputs))[0]

    assert (read(3, True), read(9, False)) == (3, 0)
    with pytest.raises(kit.Failure, match="out of bounds") as raised:
        read(9, True)
    assert raised.value.verdict == "runtime-error"


def test_an_unknown_op_is_untested():
    program = kit.Program.from_mlir(
        "func.func @main(%x: tensor<2xi32>) -> tensor<2xi32> {\n"
        "  %y = math.ctpop %x : tensor<2xi32>\n  return %y : tensor<2xi32>\n}",
        inputs=["2xi32=7"],
    )
    with pytest.raises(kit.Failure, match=r"does not know math\.ctpop") as raised:
        interpreted(program)
    assert raised.value.verdict == "untested"
