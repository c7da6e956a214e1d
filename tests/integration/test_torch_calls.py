"""Modules as libraries write them need no wrapper."""

import onnx
import pytest
import torch
from support import onnx_text

import kit

X = torch.linspace(-1, 1, 6).reshape(2, 3)


class LibraryModel(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.linear = torch.nn.utils.weight_norm(torch.nn.Linear(3, 3))

    def forward(self, x=None, labels=None, mask=None, times=1):
        return {"logits": self.linear(x) * mask * times, "loss": None, "more": (x + 1, None)}


class Mutating(torch.nn.Module):
    def forward(self, x, state):
        state.add_(x)
        return state * 2


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("via", ["onnx", "mlir"])
def test_keywords_ints_none_outputs_and_weight_norm(via):
    model, keywords = LibraryModel(), {"mask": torch.ones(2, 3), "x": X, "times": 3}
    program = kit.Program.from_torch(model, keywords, via=via)
    wanted = model(**keywords)
    assert program.expected[0] == pytest.approx(wanted["logits"].detach().numpy())
    assert len(program.inputs) == len(program.expected) == 2
    assert kit.check(program).verdict == "ok"


@pytest.mark.parametrize("via", ["onnx", "mlir"])
def test_a_changed_input_is_an_output_and_the_callers_own_is_untouched(via):
    state = torch.ones(2, 3)
    program = kit.Program.from_torch(Mutating(), (X, state), via=via)
    assert state.eq(1).all() and (program.inputs[1] == 1).all()
    assert program.expected[1] == pytest.approx((X + 1).numpy())
    assert kit.check(program).verdict == "ok"


@pytest.mark.parametrize("via", ["onnx", "mlir"])
def test_an_exported_program_keeps_its_example_and_its_dynamic_sizes(via):
    rows = ({0: torch.export.Dim("rows")},)
    exported = torch.export.export(torch.nn.Linear(3, 2), (X,), dynamic_shapes=rows)
    program = kit.Program.from_torch(exported, via=via)
    assert kit.check(program).verdict == "ok"
    assert kit.check(program.replace(inputs=[torch.ones(5, 3)])).outputs[0].shape == (5, 2)


def test_a_model_in_the_hugging_face_cache_loads_in_place(tmp_path):
    """There a snapshot's files are links to blobs, outside its folder."""
    model = onnx.parser.parse_model(onnx_text("m (float[3] x) => (float[3] y) { y = Add(x, w) }"))
    model.graph.initializer.append(onnx.numpy_helper.from_array(X[0].numpy(), "w"))
    repository = tmp_path / "models--some--model"
    blobs, snapshot = repository / "blobs", repository / "snapshots" / "1a2b" / "onnx"
    blobs.mkdir(parents=True)
    snapshot.mkdir(parents=True)
    external = {"save_as_external_data": True, "location": "model.onnx_data", "size_threshold": 0}
    onnx.save(model, snapshot / "model.onnx", **external)
    for number, path in enumerate(list(snapshot.iterdir())):
        path.rename(blobs / f"f00{number}")
        path.symlink_to(f"../../../blobs/f00{number}")
    program = kit.Program.load(snapshot / "model.onnx", inputs=[[0, 0, 0]], expected=[X[0]])
    assert kit.check(program).verdict == "ok"
