"""Memory that knows which of its bytes have been written."""

import math
from dataclasses import dataclass
from typing import Any

import ml_dtypes  # noqa: F401  (teaches numpy the names of the narrow floats)
import numpy as np

LARGEST_BYTES = 2**28


class Unknown(Exception):
    """The interpreter does not know for sure what this means."""


class Fault(Exception):
    """The IR does what has no meaning."""


class Unwritten(Fault):
    """Harmless until the value decides something, so a store of it only passes the state on."""


def dtype_named(name: str) -> Any:
    if name.endswith(("int4", "int2", "int1")) or name.startswith(("float4_", "float6_")):
        raise Unknown(f"values of {name} are narrower than a byte")
    return np.dtype(name)


class Memory:
    def __init__(self, size: int) -> None:
        if not 0 <= size <= LARGEST_BYTES:
            raise Unknown(f"it allocates {size} bytes")
        self.data, self.written = bytearray(size), bytearray(size)


@dataclass(frozen=True)
class Pointer:
    memory: Memory
    offset: int = 0  # in bytes

    def moved(self, size: int) -> "Pointer":
        return Pointer(self.memory, self.offset + size)

    def holds(self, size: int) -> bool:
        return 0 <= self.offset <= len(self.memory.data) - size

    def load(self, dtype: Any) -> Any:
        if 0 in self.memory.written[self.offset : self.offset + dtype.itemsize]:
            raise Unwritten("it uses memory that was never written")
        value = np.frombuffer(self.memory.data, dtype, 1, self.offset)[0]
        return int(value) if dtype.kind in "biu" else value

    def store(self, dtype: Any, value: Any) -> None:
        """Write a value here. None stands for one that was itself never written."""
        span = slice(self.offset, self.offset + dtype.itemsize)
        self.memory.written[span] = (b"\0" if value is None else b"\1") * dtype.itemsize
        if value is not None:
            self.memory.data[span] = np.array(value, dtype).tobytes()


@dataclass(frozen=True)
class Tensor:
    pointer: Pointer
    shape: tuple[int, ...]
    dtype: Any

    @classmethod
    def empty(cls, shape: tuple[int, ...], dtype: Any) -> "Tensor":
        return cls(Pointer(Memory(math.prod(shape) * dtype.itemsize)), shape, dtype)

    @classmethod
    def of(cls, array: Any) -> "Tensor":
        tensor = cls.empty(array.shape, dtype_named(array.dtype.name))
        tensor.pointer.memory.data[:] = array.tobytes()
        tensor.pointer.memory.written[:] = b"\1" * array.nbytes
        return tensor

    @property
    def size(self) -> int:
        """The number of bytes."""
        return int(math.prod(self.shape) * self.dtype.itemsize)

    def is_written(self) -> bool:
        return 0 not in self.pointer.memory.written[self._span]

    def array(self) -> Any:
        if not self.is_written():
            raise Unknown("an op takes a tensor that is only partly written")
        return np.frombuffer(self.pointer.memory.data[self._span], self.dtype).reshape(self.shape)

    @property
    def _span(self) -> slice:
        return slice(self.pointer.offset, self.pointer.offset + self.size)
