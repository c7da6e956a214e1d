"""Each lane starts with its own number, so a result shows which lane it came from."""

import pytest

from kit.emulation import NotEmulatedError


def dpp(control, rows=15, banks=15, zero="false"):
    return f"update.dpp.i32(i32 -1, i32 %x, i32 {control}, i32 {rows}, i32 {banks}, i1 {zero})"


AMD = {
    "quad_perm": (dpp(0b10110001), lambda lane: lane ^ 1),
    "row_shl": (dpp(0x103), lambda lane: lane + 3 if lane % 16 < 13 else -1),
    "row_shr": (dpp(0x111, zero="true"), lambda lane: lane - 1 if lane % 16 else 0),
    "row_ror": (dpp(0x121), lambda lane: lane - 1 if lane % 16 else lane + 15),
    "bank_mask": (dpp(0x140, banks=1), lambda lane: lane ^ 15 if lane % 16 < 4 else -1),
    "row_bcast": (dpp(0x142, rows=0b1010), lambda lane: [-1, 15, -1, 47][lane // 16]),
    "readlane": ("readlane.i32(i32 %x, i32 63)", lambda lane: 63),
    "bpermute": ("ds.bpermute(i32 %id, i32 %x)", lambda lane: lane // 4),
    "mbcnt": ("mbcnt.hi(i32 -1, i32 100)", lambda lane: 100 + max(0, lane - 32)),
}
NVIDIA = {
    "bfly": (5, 31, lambda lane: lane ^ 5),
    "down": (4, 31, lambda lane: lane + 4 if lane < 28 else lane),
    "up": (1, 24 << 8, lambda lane: lane - 1 if lane % 8 else lane),
    "idx": (2, 16 << 8 | 31, lambda lane: 2 if lane < 16 else 18),
}


def in_odd_lanes(call):
    return f"""
  %odd = trunc i32 %id to i1
  br i1 %odd, label %some, label %end
some:
  %got = call i32 @llvm.{call}
  br label %end
end:
  %y = phi i32 [ %got, %some ], [ -1, %start ]"""


@pytest.mark.parametrize("name", AMD)
def test_amd(launch, name):
    call, source = AMD[name]
    assert launch(f"  %y = call i32 @llvm.amdgcn.{call}") == list(map(source, range(64)))


@pytest.mark.parametrize("kind", NVIDIA)
def test_nvidia_shuffles_within_each_warp(launch, kind):
    operand, clamp, source = NVIDIA[kind]
    call = f"llvm.nvvm.shfl.sync.{kind}.i32(i32 -1, i32 %x, i32 {operand}, i32 {clamp})"
    expected = [warp + source(lane) for warp in (0, 32) for lane in range(32)]
    assert launch(f"  %y = call i32 @{call}", on="sm_80") == expected


def test_only_active_lanes_take_part(launch):
    assert launch(in_odd_lanes("amdgcn.readfirstlane.i32(i32 %x)"), 4) == [-1, 1, -1, 1]
    assert launch(in_odd_lanes("amdgcn.ballot.i32(i1 true)"), 4) == [-1, 0b1010, -1, 0b1010]


def test_an_inactive_lanes_register_is_not_guessed(launch):
    with pytest.raises(NotEmulatedError, match="inactive lane"):
        launch(in_odd_lanes("amdgcn.readlane.i32(i32 %x, i32 0)"))


def test_a_shuffle_that_some_of_its_members_skip_is_refused(launch):
    with pytest.raises(NotEmulatedError, match="mask differs"):
        launch(in_odd_lanes("nvvm.shfl.sync.bfly.i32(i32 -1, i32 %x, i32 2, i32 31)"), on="sm_80")
