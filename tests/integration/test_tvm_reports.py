"""TVM's reports come as bare kernels, and as scripts that call its PyTorch front end."""

import pytest
import torch
from support import REPORTS

import kit

NEWEST = "tvm@0.27.0.post1"


def with_values(folder, name):
    values = {"inputs": [folder / "input_0.npy"], "expected": [folder / "expected_0.npy"]}
    return kit.Program.load(folder / name, **values)


@pytest.mark.parametrize("name", ["tir_only.py", "model.py"])
def test_a_kernel_with_and_without_relax_around_it(name):
    program = with_values(REPORTS / "tvm-19978-floormod-bound", name)
    sweep = kit.sweep(program, on="tvm")
    assert [outcome.verdict for outcome in sweep] == ["wrong", "ok", "ok"]


def test_a_lone_kernel_with_a_dynamic_size_and_a_scalar():
    kernel = """
@T.prim_func(s_tir=True)
def scale(a: T.handle, factor: T.float32, b: T.handle):
    n = T.int64()
    A = T.match_buffer(a, (n,), "float32")
    B = T.match_buffer(b, (n,), "float32")
    for i in range(n):
        B[i] = A[i] * factor
"""
    program = kit.Program.from_relax(kernel, inputs=[[1, 2, 3], 2], expected=[[2, 4, 6]])
    assert kit.check(program, "tvm@0.25.0").verdict == "ok"
    assert kit.check(program.replace(expected=[[2, 4, 7]]), "tvm@0.25.0").verdict == "wrong"


def test_a_script_that_imports_from_pytorch():
    program = with_values(REPORTS / "tvm-20231-torch-export-round", "model.py")
    outcome = kit.check(program, "tvm@0.26.0")
    assert outcome.verdict == "compile-error" and "round.decimals" in outcome.message
    assert kit.check(program, NEWEST).verdict == "ok"


def test_from_torch_via_relax():
    class Tenths(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.linear = torch.nn.Linear(4, 4)

        def forward(self, x):
            return self.linear(torch.round(x, decimals=1))

    program = kit.Program.from_torch(
        Tenths(), (torch.tensor([[0.26, 1.34, -2.57, 3.01]]),), via="relax"
    )
    assert kit.check(program, "tvm@0.26.0").verdict == "compile-error"
    assert kit.check(program, NEWEST).verdict == "ok"
