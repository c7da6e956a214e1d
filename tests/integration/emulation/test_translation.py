"""Constants and arithmetic survive translation, and what cannot is refused by name."""

import ml_dtypes
import numpy as np
import pytest

from kit.emulation import NotEmulatedError, prepare
from kit.emulation.literals import respell_floats

FLOATS = np.array([0.3, 1.00390625, 1.01171875, 77.7], np.float32)


@pytest.mark.parametrize(
    ("newer", "older"),
    [
        ("fadd float %f0x1, f0x3F800000", "fadd float %f0x1, 0x3FF0000000000000"),
        ("float -inf, half +qnan", "float 0xFFF0000000000000, half 0xH7E00"),
        ("splat (bfloat f0x3F80)", "splat (bfloat 0xR3F80)"),
        ("phi float [ 1.000000e-01, %a1.5 ]", "phi float [ 0x3FB99999A0000000, %a1.5 ]"),
        ("double 1.000000e-01", "double 0x3FB999999999999A"),
    ],
)
def test_newer_constants_are_respelled(newer, older):
    assert respell_floats(newer) == older


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("%g = call float @llvm.amdgcn.log.f32(float %f)", np.log2(FLOATS)),
        ("%g = call float @llvm.nvvm.ex2.approx.f(float %f)", np.exp2(FLOATS)),
        ("%g = call float @llvm.nvvm.div.approx.f(float 3.0, float %f)", 3 / FLOATS),
        (
            "%b = fptrunc float %f to bfloat\n  %g = fpext bfloat %b to float",
            FLOATS.astype(ml_dtypes.bfloat16).astype(np.float32),
        ),
    ],
)
def test_arithmetic(launch, code, expected):
    body = f"  %f = bitcast i32 %x to float\n  {code}\n  %y = bitcast float %g to i32"
    assert launch(body, 4, values=FLOATS) == pytest.approx(expected.tolist(), rel=1e-6)


def test_rounding_toward_zero_takes_one_step_down(launch):
    body = """
  %f = bitcast i32 %x to float
  %less = call float @llvm.nvvm.add.rz.f(float %f, float -1.0e-20)
  %y = bitcast float %less to i32"""
    assert launch(body, 4, values=FLOATS) == np.nextafter(FLOATS, np.float32(0)).tolist()


@pytest.mark.parametrize(
    ("code", "named"),
    [
        ("%y = call i32 @llvm.amdgcn.s.getreg(i32 1)", "llvm.amdgcn.s.getreg is not modelled"),
        ('%y = call i32 asm "v_mov_b32 $0, 1", "=v"()', "v_mov_b32"),
        ("%y = call i32 @helper(i32 %x)", "function helper"),
        ("%y = load ptr addrspace(3), ptr addrspace(1) %mine", "ptr kept in memory"),
        ("%y = frobnicate i32 %x", "LLVM could not compile.*expected instruction"),
        ("%y = udiv i32 1, %x", "SIGFPE"),
        ("call void @llvm.trap()\n  %y = add i32 0, 0", "a trap"),
    ],
)
def test_what_is_not_modelled_is_named(launch, code, named):
    with pytest.raises(NotEmulatedError, match=named):
        launch(f"  {code}")


def test_an_architecture_with_another_wave_size_is_refused(tmp_path):
    with pytest.raises(NotEmulatedError, match="gfx1100 is not modelled"):
        prepare(["define void @main() {\n  ret void\n}"], "gfx1100", tmp_path, tmp_path)
