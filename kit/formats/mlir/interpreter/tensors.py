"""The tensor dialect."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from kit.core.errors import Unsupported
from kit.core.values.arrays import Array
from kit.formats.mlir.interpreter.machine import UNWRITTEN, Machine, Op, Rule, undefined

_DYNAMIC = -(2**63)


def read(machine: Machine, op: Op, tensor: Array, *indices: Any) -> Array:
    """The elements at `indices`. One out of bounds matters only if the result depends on it."""
    inside = np.asarray(True)
    for index, size in zip(indices, tensor.shape, strict=True):
        inside = inside & (index >= 0) & (index < size)
    if inside.all():
        return np.asarray(tensor[indices])
    garbage = machine.garbage(inside.shape, tensor.dtype, f"a read out of bounds in {op.name}")
    if not tensor.size:
        return garbage
    return np.where(inside, tensor[tuple(np.where(inside, each, 0) for each in indices)], garbage)


def _mixed(static: Sequence[Any], dynamic: Iterator[Any]) -> list[int]:
    return [int(next(dynamic) if size in (_DYNAMIC, "?") else size) for size in static]


def _window(op: Op, tensor: Array, operands: Sequence[Any]) -> tuple[slice, ...]:
    dynamic = iter(operands)
    offsets, sizes, strides = (
        _mixed(op.integers(f"static_{name}"), dynamic) for name in ("offsets", "sizes", "strides")
    )
    window = []
    for offset, size, stride, extent in zip(offsets, sizes, strides, tensor.shape, strict=True):
        last = offset + (size - 1) * stride
        if size < 0 or (size and not (0 <= offset < extent and 0 <= last < extent)):
            raise undefined(f"{op.name} reaches out of bounds")
        if size > 1 and stride < 1:
            raise Unsupported(f"the interpreter does not know a stride of {stride} in {op.name}")
        window.append(slice(offset, last + 1, max(stride, 1)) if size else slice(0))
    return tuple(window)


def _extract_slice(machine: Machine, op: Op, tensor: Array, *operands: Any) -> Array:
    part = tensor[_window(op, tensor, operands)]
    kept: list[int] = []
    sizes = op.integers("static_sizes")
    for declared in op.shape:  # sizes of 1 may be dropped
        position = kept[-1] + 1 if kept else 0
        kept.append(sizes.index(_DYNAMIC if declared == "?" else declared, position))
    return part.reshape([part.shape[position] for position in kept])


def _insert_slice(machine: Machine, op: Op, part: Array, tensor: Array, *operands: Any) -> Array:
    result, window = tensor.copy(), _window(op, tensor, operands)
    result[window] = part.reshape(result[window].shape)
    return result


def _insert(machine: Machine, op: Op, value: Any, tensor: Array, *indices: Any) -> Array:
    if not all(0 <= index < size for index, size in zip(indices, tensor.shape, strict=True)):
        raise undefined("tensor.insert writes out of bounds")
    result = tensor.copy()
    result[indices] = value
    return result


def _reshaped(op: Op, tensor: Array, shape: Sequence[int]) -> Array:
    if min(shape, default=0) < 0 or np.prod(shape, dtype=float) != tensor.size:
        raise undefined(f"{op.name} gives {tensor.size} elements the shape {list(shape)}")
    return tensor.reshape(shape)


def _collapse(machine: Machine, op: Op, tensor: Array) -> Array:
    groups = op.attributes["reassociation"].split("], [") if op.shape else []
    ends = np.cumsum([group.count(",") + 1 for group in groups], dtype=int)
    sizes = np.split(np.array(tensor.shape), ends[:-1]) if groups else []
    return tensor.reshape([int(np.prod(group)) for group in sizes])


def _pad(machine: Machine, op: Op, tensor: Array, *operands: Any) -> Array:
    dynamic = iter(operands)
    low, high = (_mixed(op.integers(f"static_{side}"), dynamic) for side in ("low", "high"))
    shape = np.add(tensor.shape, low) + high
    [padding] = machine.run(op.regions[0], np.indices(tuple(shape), sparse=True))
    result = np.array(np.broadcast_to(padding, shape))
    if min(*low, *high, 0) < 0:
        raise ValueError("the padding is negative")
    result[tuple(slice(n, n + size) for n, size in zip(low, tensor.shape, strict=True))] = tensor
    return result


def _generate(machine: Machine, op: Op, *sizes: Any) -> Array:
    shape = _mixed(op.shape, iter(sizes))
    return np.broadcast_to(machine.run(op.regions[0], np.indices(shape, sparse=True))[0], shape)


def _to_its_type(machine: Machine, op: Op, tensor: Array, *sizes: Any) -> Array:
    """Reshape as flow.tensor.reshape does, whose last operands are the dynamic sizes."""
    own = sizes[len(sizes) - op.shape.count("?") :]
    return _reshaped(op, tensor, _mixed(op.shape, iter(own)))


def _dim(machine: Machine, op: Op, tensor: Array, index: Any) -> Array:
    if not 0 <= index < tensor.ndim:
        raise undefined(f"tensor.dim asks for axis {index} of {tensor.ndim}")
    return np.asarray(tensor.shape[int(index)])


def _cast(machine: Machine, op: Op, tensor: Array) -> Array:
    return tensor.view(op.dtype)


def _reshape(machine: Machine, op: Op, tensor: Array, shape: Array) -> Array:
    return _reshaped(op, tensor, shape.tolist())


RULES: dict[str, Rule] = {
    "tensor.empty": lambda machine, op, *sizes: machine.garbage(
        _mixed(op.shape, iter(sizes)), op.dtype, UNWRITTEN
    ),
    "tensor.dim": _dim,
    "tensor.cast": _cast,
    "tensor.bitcast": _cast,
    "tensor.expand_shape": lambda machine, op, tensor, *sizes: _reshaped(
        op, tensor, _mixed(op.integers("static_output_shape"), iter(sizes))
    ),
    "tensor.reshape": _reshape,
    "tensor.concat": lambda machine, op, *parts: np.concatenate(parts, op.integer("dim")),
    "tensor.from_elements": lambda machine, op, *values: np.reshape(values, op.shape),
    "tensor.splat": lambda machine, op, value, *sizes: np.full(
        _mixed(op.shape, iter(sizes)), value
    ),
    "tensor.extract": read,
    "tensor.insert": _insert,
    "tensor.extract_slice": _extract_slice,
    "tensor.insert_slice": _insert_slice,
    "tensor.collapse_shape": _collapse,
    "tensor.pad": _pad,
    "tensor.generate": _generate,
    "flow.tensor.reshape": _to_its_type,
}
