"""A saved model is checked with the values that were saved beside it."""

import shutil

import numpy as np
import pytest
from support import ADD, cli, onnx_text

import kit
from kit.analysis.request import as_requested

NEGATE = onnx_text("m (float[2] x) => (float[2] y) { y = Neg(x) }")


def requested(path, **options):
    return as_requested(kit.Program.load(path, **options), None, {})[0]


@pytest.fixture
def model(tmp_path):
    return kit.Program.from_onnx(NEGATE, inputs=[[1, 2]], expected=[[-1, 5]]).save(tmp_path / "a")


def test_the_command_uses_them_and_says_so(model, tmp_path):
    shutil.copytree(model.parent, tmp_path / "sent")
    for path in (model, tmp_path / "sent" / model.name):
        done = cli("check", path, "--backend=vmvx")
        assert done.returncode == 1 and "expected 5.0" in done.stdout
        assert "saved beside the model were used: input_0.npy, expected_0.npy" in done.stdout


@pytest.mark.parametrize(
    "own",
    [{"inputs": [[3, 4]]}, {"expected": [[3, 4]]}, {"reference": "iree@3.4.0"}, {"seed": 0}],
)
def test_the_users_own_choice_comes_first(model, own):
    assert requested(model, **own).digest == kit.Program.load(model, **own).digest


def test_they_are_only_for_the_name_that_save_uses(model):
    assert requested(shutil.copy(model, model.with_name("other.onnx"))).inputs is None


def test_they_are_not_used_for_a_model_that_was_changed(model):
    model.write_bytes(kit.Program.from_onnx(NEGATE.replace("Neg", "Abs")).source)
    program = requested(model)
    assert program.inputs is None and "changed after they were saved" in program.notes[0]


def test_saving_another_model_leaves_no_stale_values(model):
    kit.Program.from_onnx(NEGATE, inputs=[[3, 4]]).save(model.parent)
    program = requested(model)
    assert program.inputs[0].tolist() == [3, 4] and program.expected is None


def test_files_that_were_there_before_are_not_its_values(tmp_path):
    np.save(tmp_path / "input_0.npy", np.float32([1, 2]))
    program = requested(kit.Program.from_onnx(NEGATE).save(tmp_path))
    assert program.inputs is None and (tmp_path / "input_0.npy").exists()


def test_values_that_do_not_fit_are_left_out(tmp_path):
    saved = kit.Program.from_mlir(ADD, inputs=["4xf32=1"] * 2, expected=["4xf32=3"]).save(
        tmp_path / "a"
    )
    assert kit.check(kit.Program.load(saved), backend="vmvx").verdict == "wrong"
    shutil.copytree(saved.parent, tmp_path / "b")
    (tmp_path / "b" / saved.name).write_text(ADD.replace("<4x", "<3x"))
    outcome = kit.check(kit.Program.load(tmp_path / "b" / saved.name), backend="vmvx")
    assert not outcome.verdict.failed and "they do not fit" in outcome.notes[0]
