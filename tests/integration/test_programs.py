from dataclasses import replace

import ml_dtypes
import numpy as np
import onnx
import pytest
import torch
from support import ADD, REPORTS, add, onnx_text

import kit

SCALE = onnx_text("scale (float[N,2] x) => (float[N,2] y) <float[2] w = {2, 3}> { y = Mul(x, w) }")


class Network(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = torch.nn.Sequential(
            torch.nn.Linear(64, 256),
            torch.nn.BatchNorm1d(256),
            torch.nn.GELU(),
            torch.nn.Dropout(),
            torch.nn.LayerNorm(256),
            torch.nn.Linear(256, 10),
        )

    def forward(self, x):
        logits = self.layers(x)
        return logits.softmax(-1), logits.argmax(-1), (logits - logits.mean()).sum()


class Products(torch.nn.Module):
    def forward(self, x, first, second):
        y = torch.relu(x @ first / 20) @ second
        return y, y.sum(), y.argmax(-1), (y - y.mean()).sum()


@pytest.mark.parametrize("via", ["onnx", "mlir"])
def test_torch_with_dynamic_shapes(via):
    torch.manual_seed(0)
    model, other = Network(), torch.randn(7, 64) * 30
    shapes = {"x": {0: torch.export.Dim("batch")}}
    program = kit.Program.from_torch(model, (torch.randn(4, 64),), via=via, dynamic_shapes=shapes)
    assert model.training
    assert __file__.encode() not in program.source
    outcome = kit.check(program)
    assert (outcome.verdict, outcome.reference) == ("ok", "PyTorch"), outcome
    probabilities, _, _ = kit.compile(program).run(other)
    np.testing.assert_allclose(probabilities, model.eval()(other)[0].detach(), atol=1e-5)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float64])
def test_a_correct_model_is_right_in_every_precision(dtype):
    torch.manual_seed(0)
    arguments = [torch.randn(shape).to(dtype) for shape in ((16, 512), (512, 64), (64, 8))]
    program = kit.Program.from_torch(Products(), arguments, via="mlir")
    outcome = kit.check(program)
    assert outcome.verdict == "ok", outcome
    assert ("compiled again in f64" in str(outcome.notes)) == (dtype == torch.float64)


def test_inputs_that_came_from_a_narrower_type_are_rounded_too():
    torch.manual_seed(1)
    arguments = [torch.randn(shape).bfloat16().float() for shape in ((16, 512), (512, 64), (64, 8))]
    assert kit.check(kit.Program.from_torch(Products(), arguments, via="mlir")).verdict == "ok"


def test_an_exact_tie_in_pytorch_has_one_right_answer():
    class Rounds(torch.nn.Module):
        def forward(self, x):
            return torch.round(x * 2)

    program = kit.Program.from_torch(Rounds(), (torch.tensor([0.25, 1.25, 2.0]),), via="mlir")
    assert kit.check(program).verdict == "ok"
    rounded_up = replace(program, expected=(np.array([1, 3, 4], "f"),))
    assert kit.check(rounded_up).verdict == "wrong"


def test_f64_that_runs_in_neither_precision_is_not_blamed():
    text = onnx_text("m (double[4] x) => (double[4] y) { y = Sin(x) }")
    outcome = kit.check(kit.Program.from_onnx(text), "iree@3.4.0")
    assert outcome.verdict == "compiled" and "no usable interface" in outcome.message


def test_an_f64_program_is_run_in_f64():
    values = {"inputs": ["2xf64=16777216 1000000000", "2xf64=1 30"]}
    values["expected"] = ["2xf64=16777217 1000000030"]
    program = kit.Program.load(REPORTS / "pasted" / "f64-add.mlir", **values)
    outcome = kit.check(program)
    assert outcome.verdict == "ok" and outcome.outputs[0].tolist() == [16777217, 1000000030]
    assert "compiled again in f64" in outcome.notes[0]
    assert not any("demote-f64" in snapshot.name for snapshot in kit.trace(program))


@pytest.mark.parametrize(
    ("op", "flags"),
    [("arith.addf %a, %b", ["--iree-input-demote-f64-to-f32"]), ("math.powf %a, %b", [])],
)
def test_demotion_that_is_asked_for_or_needed_is_noted_and_not_wrong(op, flags):
    text = ADD.replace("f32", "f64").replace("arith.addf %a, %b", op)
    x = np.full(4, 0.1)
    program = kit.Program.from_mlir(text, inputs=[x, x], expected=[2 * x if flags else x**x])
    outcome = kit.check(program, "iree@3.4.0", flags=flags)
    assert outcome.outputs and not outcome.verdict.failed
    assert "the compiler demoted f64 to f32" in outcome.notes


def test_onnx_binary_external_and_text_are_one_program(tmp_path):
    model = onnx.parser.parse_model(SCALE)
    model.graph.initializer[0].CopyFrom(onnx.numpy_helper.from_array(np.float32([2, 3]), "w"))
    onnx.save(model, tmp_path / "inline.onnx")
    onnx.save(
        model,
        tmp_path / "split.onnx",
        save_as_external_data=True,
        location="w.data",
        size_threshold=0,
    )
    (tmp_path / "text.onnxtxt").write_text(SCALE)
    for name in ("inline.onnx", "split.onnx", "text.onnxtxt"):
        outcome = kit.check(kit.Program.load(tmp_path / name, inputs=[[[1, 1]]]), backend="vmvx")
        assert (outcome.verdict, outcome.reference) == ("ok", "onnxruntime")
        assert outcome.outputs[0].tolist() == [[2, 3]]
    (tmp_path / "w.data").unlink()
    with pytest.raises(kit.KitError, match="external data"):
        kit.Program.load(tmp_path / "split.onnx")


@pytest.mark.parametrize("on", ["iree@2.9.0", "iree@3.14.0"])
def test_every_kind_of_value_goes_in_and_comes_out(on):
    values = {
        "tensor<2xi1>": np.array([True, False]),
        "tensor<2xi8>": np.int8([-128, 127]),
        "tensor<2xui8>": np.uint8([0, 255]),
        "tensor<i64>": np.array(2**40 + 1),
        "tensor<2xf16>": np.float16([0.1, np.inf]),
        "tensor<?x2xbf16>": np.array([[1.5, np.nan]], ml_dtypes.bfloat16),
        "tensor<2x3xf32>": np.asfortranarray(np.arange(6, dtype=">f4").reshape(2, 3)),
        "tensor<?xf32>": np.zeros(0, np.float32),
        "tensor<1xcomplex<f32>>": np.complex64([1 + 2j]),
        "f32": np.float32(1.5),
        "i32": np.int32(-7),
        "i1": np.True_,
    }
    types, names = ", ".join(values), ", ".join(f"%v{i}" for i in range(len(values)))
    arguments = ", ".join(f"%v{i}: {kind}" for i, kind in enumerate(values))
    text = f"func.func @echo({arguments}) -> ({types}) {{ return {names} : {types} }}"
    given = list(values.values())
    outcome = kit.check(kit.Program.from_mlir(text, inputs=given, expected=given), on, rtol=0)
    assert outcome.verdict == "ok", outcome


def test_f64_stays_exact_when_demotion_is_off():
    x = np.full(4, 1 + 1e-12)
    program = kit.Program.from_mlir(ADD.replace("f32", "f64"), inputs=[x, x], expected=[2 * x])
    outcome = kit.check(program, flags=["--iree-input-demote-f64-to-f32=false"], rtol=0)
    assert (outcome.verdict, outcome.notes) == ("ok", ())


def test_generated_inputs_follow_the_seed():
    first, again, other = (
        kit.check(kit.Program.from_mlir(ADD, seed=seed), backend="vmvx", cache=False)
        for seed in (1, 1, 2)
    )
    assert (first.verdict, first.input_set) == ("ok", "ordinary values")
    np.testing.assert_array_equal(first.outputs[0], first.inputs[0] + first.inputs[1])
    assert (first.inputs[0] == again.inputs[0]).all() and (first.inputs[0] != other.inputs[0]).all()


@pytest.mark.parametrize(
    ("inputs", "complaint"),
    [
        ([np.zeros(4, "f4")], "needs 2 input"),
        ([np.zeros(4)] * 2, "Convert it to float32"),
        ([np.zeros(3, "f4")] * 2, "Input 0 is 3xf32"),
    ],
)
def test_inputs_that_do_not_fit_are_a_mistake(inputs, complaint):
    with pytest.raises(kit.KitError, match=complaint):
        kit.check(add().replace(inputs=inputs))


def test_choosing_a_function():
    text = ADD.replace("main", "plus") + ADD.replace("main", "minus").replace("addf", "subf")
    program = kit.Program.from_mlir(text)
    with pytest.raises(kit.KitError, match="plus, minus"):
        kit.check(program)
    module = kit.compile(program.replace(function="minus"), backend="vmvx")
    assert module.run([5] * 4, [2] * 4).tolist() == [3] * 4
