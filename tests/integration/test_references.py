"""Programs on which a slip of the reference, or a result left open, accused a right compiler."""

import pytest
from support import REPORTS

import kit

ORT, XLA = "onnxruntime@1.32.0", "xla@0.10.2"


def check(name):
    program = kit.Program.load(REPORTS / "references" / name)
    return kit.check(program, XLA if name.endswith(".mlir") else ORT)


@pytest.mark.parametrize(
    "name",
    [
        "softmax11-in-function.onnxtxt",
        "gridsample-cubic-border.onnxtxt",
        "clip-default-max.onnxtxt",
        "mhlo-splat.mlir",
    ],
)
def test_the_reference_agrees_with_a_right_compiler(name):
    assert check(name).verdict == "ok"


@pytest.mark.parametrize(
    ("name", "why"),
    [
        ("topk-unsorted.onnxtxt", "in any order"),
        ("argmax-nan.onnxtxt", "NaN, which has no rank"),
        ("integer-overflow.mlir", "an integer overflows"),
    ],
)
def test_what_is_left_open_is_undecided(name, why):
    outcome = check(name)
    assert outcome.reason == "undecided" and why in outcome.message
