"""Make uninitialised memory show, and tell a machine's lack of memory from a compiler's fault."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import numpy as np

from kit.core.values.arrays import Array

# Fresh pages are zero, which is often the right value. With this set, glibc fills what it
# allocates with the byte's complement: a large number in every type.
PERTURB_VARIABLE, PERTURB_BYTE = "MALLOC_PERTURB_", 0xA5
SHOWING_COMMAND = f"export {PERTURB_VARIABLE}={PERTURB_BYTE}"
perturb_byte: ContextVar[int] = ContextVar("perturb_byte", default=0)

_OUT_OF_MEMORY = re.compile(
    r"bad_alloc|MemoryError|out of memory|cannot allocate memory|failed to map segment"
    r"|(?:failed|unable) to allocate (?:memory|[\d.]+ ?\w*B\b|\d+ bytes)|allocation failed"
    r"|allocator failed|pthread_create failed|thread creation failed|can't start new thread",
    re.I,
)
_BYTES_ASKED_FOR = re.compile(r"(?:size|allocat\w+)\D{0,20}(\d+)", re.I)
ABSURD_BYTES = 2**44  # no model needs this much, so the size was miscomputed


@contextmanager
def showing_uninitialised_memory() -> Iterator[None]:
    """Fill what the processes started inside allocate. It is slower, so is not for measuring."""
    token = perturb_byte.set(PERTURB_BYTE)
    try:
        yield
    finally:
        perturb_byte.reset(token)


def is_uninitialised(output: Array, wrong: Array) -> bool:
    """Whether a wrong value is the one that fresh memory was filled with."""
    if output.shape != wrong.shape or output.itemsize == 1:  # one byte could be chance
        return False
    values = output[wrong].view(np.uint8).reshape(-1, output.itemsize)
    return bool((values == 0xFF ^ PERTURB_BYTE).all(axis=1).any())


def lack_of_memory(printed: str) -> str | None:
    """Return the words by which a tool said that it got no memory, if it did."""
    for line in printed.splitlines():
        if found := _OUT_OF_MEMORY.search(line):
            is_absurd = any(int(size) > ABSURD_BYTES for size in _BYTES_ASKED_FOR.findall(line))
            return None if is_absurd else found[0]
    return None
