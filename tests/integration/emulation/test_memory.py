"""Buffer bounds, masked accesses, and accesses that no GPU defines."""

import numpy as np
import pytest

from kit.emulation import NotEmulatedError

TENS = np.array([10, 20, 30, 40], np.int32)


def in_buffer(size, offset=0):
    make = "llvm.amdgcn.make.buffer.rsrc.p7.p1"
    return f"""
  %buffer = call ptr addrspace(7) @{make}(ptr addrspace(1) %values, i16 0, i32 {size}, i32 159744)
  %shifted = getelementptr i32, ptr addrspace(7) %buffer, i32 {offset}
  %at = getelementptr i32, ptr addrspace(7) %shifted, i32 %id"""


def test_a_read_beyond_either_end_of_a_buffer_gives_zero(launch):
    body = in_buffer(8, offset=-1) + "\n  %y = load i32, ptr addrspace(7) %at"
    assert launch(body, 4, values=TENS) == [0, 10, 20, 0]


def test_a_write_beyond_a_buffer_is_dropped_dword_by_dword(launch):
    body = """
  store <4 x i32> splat (i32 7), ptr addrspace(7) %buffer
  %y = load i32, ptr addrspace(1) %mine"""
    assert launch(in_buffer(12) + body, 4, values=TENS) == [7, 7, 7, 40]


def test_a_dword_that_straddles_a_buffers_end_is_not_guessed(launch):
    with pytest.raises(NotEmulatedError, match="partly out"):
        launch(in_buffer(6) + "\n  %y = load i32, ptr addrspace(7) %at", 4)


def test_masked_off_elements_are_not_touched(launch):
    load = "llvm.masked.load.v2i32.p1(ptr addrspace(1) %mine, <2 x i1> %mask, <2 x i32> %unread)"
    body = f"""
  %inside = icmp ult i32 %id, 3
  %mask = insertelement <2 x i1> zeroinitializer, i1 %inside, i32 1
  %unread = freeze <2 x i32> splat (i32 -5)
  %pair = call <2 x i32> @{load}
  %y = extractelement <2 x i32> %pair, i32 1"""
    assert launch(body, 4, values=TENS) == [20, 30, 40, -5]


def test_a_write_past_an_allocation_stops_the_run(launch):
    body = """
  %y = add i32 %id, 1
  %next = getelementptr i32, ptr addrspace(1) %values, i32 %y
  store i32 0, ptr addrspace(1) %next"""
    with pytest.raises(NotEmulatedError, match="write outside all allocated memory"):
        launch(body)


def test_dynamic_shared_memory_is_as_large_as_the_launch_asks(launch):
    prelude = "@dynamic = external addrspace(3) global [0 x i8], align 16"
    body = """
  %slot = getelementptr i32, ptr addrspace(3) @dynamic, i32 %id
  %y = load i32, ptr addrspace(3) %slot"""
    assert launch(body, 4, prelude=prelude, shared_bytes=16) == [-1] * 4
    with pytest.raises(NotEmulatedError, match="read outside"):
        launch(body, 4, prelude=prelude, shared_bytes=12)
