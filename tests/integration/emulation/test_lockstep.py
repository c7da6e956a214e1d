"""Workgroups, barriers, and lanes that diverge and meet again."""

import pytest

from kit.emulation import NotEmulatedError
from kit.emulation.control_flow import Place, wave_order

SHARED = "@shared = private addrspace(3) global [128 x i32] undef"
BARRIER = "call void @llvm.amdgcn.s.barrier()"


def reversal(size, between=""):
    return f"""
  %slot = getelementptr i32, ptr addrspace(3) @shared, i32 %id
  store i32 %x, ptr addrspace(3) %slot
  {between}
  %mirror = sub i32 {size - 1}, %id
  %other = getelementptr i32, ptr addrspace(3) @shared, i32 %mirror
  %y = load i32, ptr addrspace(3) %other"""


def test_lanes_of_one_wave_need_no_barrier(launch):
    assert launch(reversal(64), prelude=SHARED) == list(range(64))[::-1]


def test_waves_meet_at_a_barrier(launch):
    assert launch(reversal(128, BARRIER), 128, prelude=SHARED) == list(range(128))[::-1]


def test_without_a_barrier_a_wave_reads_unwritten_memory(launch):
    assert launch(reversal(128), 128, prelude=SHARED)[:64] == [-1] * 64


def test_each_workgroup_has_fresh_shared_memory(launch):
    body = """
  %y = load i32, ptr addrspace(3) @shared
  store i32 7, ptr addrspace(3) @shared"""
    assert launch(body, 1, prelude=SHARED, workgroups=2) == [-1]


def test_an_update_that_every_lane_repeats_counts_once(launch):
    body = """
  %old = load i32, ptr addrspace(1) %values
  %y = add i32 %old, 1
  store i32 %y, ptr addrspace(1) %values"""
    assert launch(body) == [1] * 64


def test_an_atomic_update_counts_for_every_lane(launch):
    body = """
  %old = atomicrmw add ptr addrspace(1) %values, i32 2 syncscope("agent") monotonic, align 4
  %y = load atomic i32, ptr addrspace(1) %values acquire, align 4"""
    assert launch(body, 5) == [10] * 5


def test_lanes_meet_again_whatever_the_order_of_blocks_in_the_text(launch):
    body = """
  %last = icmp eq i32 %id, 63
  br i1 %last, label %write, label %read
read:
  %y = load i32, ptr addrspace(3) @shared
  br label %end
write:
  store i32 42, ptr addrspace(3) @shared
  br label %read
end:"""
    assert launch(body, prelude=SHARED) == [42] * 64


def test_no_lane_starts_an_iteration_early(launch):
    body = """
  store i32 0, ptr addrspace(3) @shared
  br label %top
top:
  %turn = phi i32 [ 0, %start ], [ %next, %latch ]
  %sum = phi i32 [ 0, %start ], [ %y, %latch ]
  %seen = load i32, ptr addrspace(3) @shared
  %y = add i32 %sum, %seen
  %next = add i32 %turn, 1
  %my_turn = icmp eq i32 %id, %turn
  br i1 %my_turn, label %write, label %latch
write:
  store i32 %next, ptr addrspace(3) @shared
  br label %latch
latch:
  %again = icmp ult i32 %next, 4
  br i1 %again, label %top, label %end
end:"""
    assert launch(body, prelude=SHARED) == [0 + 1 + 2 + 3] * 64


def test_a_barrier_in_divergent_code_is_refused(launch):
    body = f"""
  %first = icmp eq i32 %id, 0
  br i1 %first, label %wait, label %end
wait:
  {BARRIER}
  br label %end
end:
  %y = add i32 %x, 0"""
    with pytest.raises(NotEmulatedError, match=r"barrier in only some lanes.*kernel main"):
        launch(body)


@pytest.mark.parametrize("branches", [["exit", "inner"], ["inner", "exit"]])
def test_a_loop_ends_before_its_exit_begins(branches):
    graph = {"a": ["outer"], "exit": [], "outer": branches, "inner": ["inner", "outer"]}
    ends = [Place("inner", True), Place("outer", True)]
    assert wave_order(graph) == [*map(Place, ["a", "outer", "inner"]), *ends, Place("exit")]


def test_a_loop_with_two_entrances_is_refused():
    with pytest.raises(NotEmulatedError, match="two entrances"):
        wave_order({"a": ["b", "c"], "b": ["c"], "c": ["b"]})
