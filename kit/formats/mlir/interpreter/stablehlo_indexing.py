"""The StableHLO ops that take positions: pad, dynamic slices, gather and scatter."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from kit.core.values.arrays import Array
from kit.formats.mlir.interpreter.machine import Machine, Op, Rule
from kit.formats.mlir.interpreter.tensors import read


def padded(value: Array, padding: Any, low: Any, high: Any, interior: Any) -> Array:
    for axis, (before, after, between) in enumerate(zip(low, high, interior, strict=True)):
        rows = np.moveaxis(value, axis, 0)
        places = before + np.arange(len(rows)) * (between + 1)
        length = before + len(rows) + max(len(rows) - 1, 0) * between + after
        result = np.full((length, *rows.shape[1:]), padding, value.dtype)
        kept = (places >= 0) & (places < length)
        result[places[kept]] = rows[kept]
        value = np.moveaxis(result, 0, axis)
    return value


def _pad(machine: Machine, op: Op, value: Array, padding: Array) -> Array:
    names = ("edge_padding_low", "edge_padding_high", "interior_padding")
    return padded(value, padding, *(op.integers(name) for name in names))


def _clamped(value: Array, starts: Sequence[Any], sizes: Sequence[int]) -> tuple[slice, ...]:
    lows = np.clip([int(start) for start in starts], 0, np.subtract(value.shape, sizes))
    return tuple(slice(low, low + size) for low, size in zip(lows, sizes, strict=True))


def _dynamic_slice(machine: Machine, op: Op, value: Array, *starts: Any) -> Any:
    return value[_clamped(value, starts, op.integers("slice_sizes"))]


def _dynamic_update(machine: Machine, op: Op, value: Array, update: Array, *starts: Any) -> Array:
    result = value.copy()
    result[_clamped(value, starts, update.shape)] = update
    return result


def _positions(
    operand: Array,
    indices: Array,
    shape: Sequence[int],
    numbers: Sequence[list[int]],
    sizes: Sequence[int] | None,
) -> list[Array]:
    """For each element of `shape`, its place in the operand. With `sizes`, starts are clamped."""
    window_axes, dropped, mapping, operand_batch, indices_batch, vector_axis = numbers
    [vector] = vector_axis or [0]
    if vector == indices.ndim:
        indices = indices[..., None]
    grid = list(np.indices(shape))
    batch = [each for axis, each in enumerate(grid) if axis not in window_axes]
    starts = np.moveaxis(indices, vector, -1)[tuple(batch)].astype(np.int64)
    offsets = iter(grid[axis] for axis in window_axes)
    positions = []
    for axis, extent in enumerate(operand.shape):
        position = np.zeros(shape, np.int64)
        if axis in mapping:
            start = starts[..., mapping.index(axis)]
            position += start if sizes is None else np.clip(start, 0, extent - sizes[axis])
        if axis in operand_batch:
            other = indices_batch[operand_batch.index(axis)]
            position += batch[other - (other > vector)]
        elif axis not in dropped:
            position += next(offsets)
        positions.append(position)
    return positions


def _gather(machine: Machine, op: Op, operand: Array, indices: Array) -> Any:
    fields = ("offset_dims", "collapsed_slice_dims", "start_index_map", "operand_batching_dims")
    fields_too = ("start_indices_batching_dims", "index_vector_dim")
    numbers = [op.integers("dimension_numbers", field) for field in (*fields, *fields_too)]
    sizes = op.integers("slice_sizes")
    return operand[tuple(_positions(operand, indices, op.shape, numbers, sizes))]


def _scatter(machine: Machine, op: Op, operand: Array, indices: Array, updates: Array) -> Array:
    fields = ("update_window_dims", "inserted_window_dims", "scatter_dims_to_operand_dims")
    fields_too = ("input_batching_dims", "scatter_indices_batching_dims", "index_vector_dim")
    numbers = [op.integers("scatter_dimension_numbers", field) for field in (*fields, *fields_too)]
    positions, result = _positions(operand, indices, updates.shape, numbers, None), operand.copy()
    for source in np.ndindex(*updates.shape):
        at = tuple(position[source] for position in positions)
        if all(0 <= index < extent for index, extent in zip(at, operand.shape, strict=True)):
            [result[at]] = machine.run(op.regions[0], [result[at], updates[source]])
    return result


def _index_select(machine: Machine, op: Op, operand: Array, indices: Array) -> Array:
    """As `torch.index_select`, which unlike a gather takes no index that is out of range."""
    axis, batch = op.integer("dim") % operand.ndim, op.integer("batch_dims")
    grid, end = list(np.indices(op.shape)), axis + indices.ndim - batch
    chosen = indices[(*grid[:batch], *grid[axis:end])]
    return read(machine, op, operand, *grid[:axis], chosen, *grid[end:])


RULES: dict[str, Rule] = {
    "pad": _pad,
    "dynamic_slice": _dynamic_slice,
    "dynamic_update_slice": _dynamic_update,
    "gather": _gather,
    "scatter": _scatter,
    "torch_index_select": _index_select,
}
