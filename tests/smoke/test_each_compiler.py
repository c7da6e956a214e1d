"""Each compiler runs and traces a small program, and shows one real bug."""

import pytest
from support import onnx_text

import kit

ONNX = onnx_text("main (float[2] x) => (float[2] y) { twice = Add (x, x) y = Neg (twice) }")
STABLEHLO = """func.func @main(%x: tensor<2xf32>) -> tensor<2xf32> {
  %twice = stablehlo.add %x, %x : tensor<2xf32>
  %y = stablehlo.negate %twice : tensor<2xf32>
  return %y : tensor<2xf32>
}"""


@pytest.mark.parametrize("on", ["iree@local", "tvm@0.27", "onnxruntime@local", "xla@0.10.2"])
def test_a_small_program_is_judged_and_traced(on):
    def program(expected):
        values = {"inputs": [[1, 2]], "expected": [expected]}
        if on.startswith("xla"):
            return kit.Program.from_mlir(STABLEHLO, **values)
        return kit.Program.from_onnx(ONNX, **values)

    assert kit.check(program([-2, -4]), on).verdict == "ok"
    assert kit.check(program([-2, 4]), on).verdict == "wrong"
    assert len(kit.trace(program([-2, -4]), on)) > 0


@pytest.mark.parametrize(
    ("name", "on"),
    [
        ("iree-maxpool-int8-padding", "iree@3.14.0"),
        ("tvm-isinf-one-sign", "tvm@0.27"),
        ("ort-reducesum-int64", "onnxruntime@1.32.0"),
        ("xla-44705-atan2-zero", "xla@0.10.2"),
    ],
)
def test_a_recorded_bug_shows(name, on):
    verification = kit.verify(name, on)
    assert [verification.bug(each) for each in verification.outcomes] == ["present"]
