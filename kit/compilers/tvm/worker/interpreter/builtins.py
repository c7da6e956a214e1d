"""What Relax's memory and shapes are lowered to, for its virtual machine."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from .memory import Fault, Memory, Pointer, Tensor, Unknown, dtype_named

# How `match_shape` and `make_shape` are told what to do with each size.
_EQUALS_NUMBER, _STORE, _EQUALS_SLOT = 0, 1, 3
_USE_NUMBER = 0
_SIZE = np.dtype("int64")


def _view(storage: Pointer, offset: int, shape: tuple[int, ...], dtype: str, *_: Any) -> Tensor:
    tensor = Tensor(storage.moved(offset), shape, dtype_named(dtype))
    if not tensor.pointer.holds(tensor.size):
        raise Fault("a tensor is larger than its storage")
    return tensor


def _storage(shape: tuple[int, ...], *_: Any) -> Pointer:
    return Pointer(Memory(math.prod(shape)))


def _reshape(tensor: Tensor, shape: tuple[int, ...]) -> Tensor:
    if math.prod(shape) != math.prod(tensor.shape):
        raise Unknown("a reshape changes the number of elements")
    return Tensor(tensor.pointer, shape, tensor.dtype)


def _slot(heap: Tensor, index: int) -> Pointer:
    if not 0 <= index < heap.shape[0]:
        raise Fault("it goes out of the bounds of the shape heap")
    return heap.pointer.moved(index * _SIZE.itemsize)


def _match_shape(value: Any, heap: Tensor, rank: int, *rest: Any) -> None:
    shape = getattr(value, "shape", value)
    for size, code, operand in zip(shape, rest[: 2 * rank : 2], rest[1::2], strict=True):
        if code == _STORE:
            _slot(heap, operand).store(_SIZE, size)
        elif code in (_EQUALS_NUMBER, _EQUALS_SLOT):
            required = operand if code == _EQUALS_NUMBER else _slot(heap, operand).load(_SIZE)
            if size != required:
                raise Fault(f"a size is declared as {required}, and is {size}")


def _make_shape(heap: Tensor, rank: int, *rest: int) -> tuple[int, ...]:
    pairs = zip(rest[::2], rest[1::2], strict=True)
    return tuple(n if code == _USE_NUMBER else _slot(heap, n).load(_SIZE) for code, n in pairs)


def _check_tensor(tensor: Tensor, rank: int, *rest: Any) -> None:
    if rank not in (-1, len(tensor.shape)) or (len(rest) > 1 and rest[0] != tensor.dtype.name):
        raise Unknown("a tensor has another type than is declared")


def _to_shape(tensor: Tensor) -> tuple[int, ...]:
    return tuple(tensor.array().tolist())


def _to_tensor(shape: tuple[int, ...]) -> Tensor:
    return Tensor.of(np.array(shape, _SIZE))


def _nothing(*_: Any) -> None:
    pass


OPS: dict[str, Callable[..., Any]] = {
    "builtin.alloc_tensor": lambda shape, dtype, *_: Tensor.empty(shape, dtype_named(dtype)),
    "memory.alloc_storage": _storage,
    "memory.alloc_tensor": _view,
    "memory.kill_storage": _nothing,
    "memory.kill_tensor": _nothing,
    "vm.alloc_storage": _storage,
    "vm.alloc_tensor": _view,
    "vm.kill_object": _nothing,
    "null_value": _nothing,
    "reshape": _reshape,
    "shape_of": lambda tensor: tensor.shape,
    "shape_to_tensor": _to_tensor,
    "tensor_to_shape": _to_shape,
}
PACKED: dict[str, Callable[..., Any]] = {
    "relax.run.shape_to_tensor": _to_tensor,
    "vm.builtin.alloc_shape_heap": lambda size: Tensor.empty((size,), _SIZE),
    "vm.builtin.check_shape_info": _nothing,
    "vm.builtin.check_tensor_info": _check_tensor,
    "vm.builtin.check_tuple_info": _nothing,
    "vm.builtin.make_shape": _make_shape,
    "vm.builtin.match_shape": _match_shape,
    "vm.builtin.reshape": _reshape,
    "vm.builtin.shape_of": OPS["shape_of"],
    "vm.builtin.tensor_to_shape": _to_shape,
}
