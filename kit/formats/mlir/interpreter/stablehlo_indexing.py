"""The StableHLO ops that take positions: pad, dynamic slices, gather and scatter."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from kit.core.values.arrays import Array, widen
from kit.formats.mlir.interpreter.machine import (
    Block,
    Machine,
    Op,
    Rule,
    element_type,
    require_small,
)

_COMMUTATIVE = ("add", "multiply", "maximum", "minimum", "and", "or", "xor")
_PROMISE = "indices that are declared sorted or unique are not"
_FARTHEST = 2**40  # beyond any tensor, and far from overflow


def padded(value: Array, padding: Any, low: Any, high: Any, interior: Any) -> Array:
    for axis, (before, after, between) in enumerate(zip(low, high, interior, strict=True)):
        if not (before or after or between):
            continue
        rows = np.moveaxis(value, axis, 0)
        places = before + np.arange(len(rows)) * (between + 1)
        length = before + len(rows) + max(len(rows) - 1, 0) * between + after
        result = np.full((max(length, 0), *rows.shape[1:]), padding, value.dtype)
        kept = (places >= 0) & (places < length)
        result[places[kept]] = rows[kept]
        value = np.moveaxis(result, 0, axis)
    return value


def _pad(machine: Machine, op: Op, value: Array, padding: Array) -> Array:
    names = ("edge_padding_low", "edge_padding_high", "interior_padding")
    return padded(value, padding, *(op.integers(name) for name in names))


def _clamped(value: Array, starts: Sequence[Any], sizes: Sequence[int]) -> tuple[slice, ...]:
    sides = zip(starts, value.shape, sizes, strict=True)
    lows = [min(max(int(start), 0), extent - size) for start, extent, size in sides]
    return tuple(slice(low, low + size) for low, size in zip(lows, sizes, strict=True))


def _dynamic_slice(machine: Machine, op: Op, value: Array, *starts: Any) -> Any:
    return value[_clamped(value, starts, op.integers("slice_sizes"))]


def _dynamic_update(machine: Machine, op: Op, value: Array, update: Array, *starts: Any) -> Array:
    result = np.array(value)
    result[_clamped(value, starts, update.shape)] = update
    return result


def _positions(
    operand: Array,
    indices: Array,
    shape: Sequence[int],
    numbers: Sequence[list[int]],
    sizes: Sequence[int] | None,
) -> list[Array]:
    """Return each element's place in the operand. With `sizes`, starts are clamped."""
    window_axes, dropped, mapping, operand_batch, indices_batch, vector_axis = numbers
    [vector] = vector_axis or [0]
    if vector == indices.ndim:
        indices = indices[..., None]
    grid = list(np.indices(shape))
    batch = [each for axis, each in enumerate(grid) if axis not in window_axes]
    indices = np.clip(indices.astype(np.float64), -_FARTHEST, _FARTHEST).astype(np.int64)
    starts = np.moveaxis(indices, vector, -1)[tuple(batch)]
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
    require_small(op.shape)
    fields = ("offset_dims", "collapsed_slice_dims", "start_index_map", "operand_batching_dims")
    fields_too = ("start_indices_batching_dims", "index_vector_dim")
    numbers = [op.integers("dimension_numbers", field) for field in (*fields, *fields_too)]
    sizes = op.integers("slice_sizes")
    result = operand[tuple(_positions(operand, indices, op.shape, numbers, sizes))]
    return machine.anything(np.asarray(result), _is_not_sorted(op, indices, numbers), _PROMISE)


def _scatter(machine: Machine, op: Op, *operands: Array) -> list[Array]:
    count = len(op.results)
    inputs, indices, updates = operands[:count], operands[count], operands[count + 1 :]
    fields = ("update_window_dims", "inserted_window_dims", "scatter_dims_to_operand_dims")
    fields_too = ("input_batching_dims", "scatter_indices_batching_dims", "index_vector_dim")
    numbers = [op.integers("scatter_dimension_numbers", field) for field in (*fields, *fields_too)]
    shape, inside = inputs[0].shape, np.ones(updates[0].shape, bool)
    places = np.zeros(inside.shape, np.int64)
    positions = _positions(inputs[0], indices, inside.shape, numbers, None)
    for position, extent in zip(positions, shape, strict=True):
        inside &= (position >= 0) & (position < extent)
        places = places * extent + position

    def scattered(mask: Array, order: Any = ...) -> list[Array]:
        targets = [
            x.astype(element_type(kind[0])) for x, kind in zip(inputs, op.types, strict=True)
        ]
        given = [each[mask][order] for each in updates]
        flat = [each.reshape(-1) for each in targets]
        results = combine_at(machine, op.regions[0], flat, places[mask][order], given)
        return [each.reshape(shape) for each in results]

    def or_else(usual: list[Array], other: list[Array], why: str) -> list[Array]:
        return [machine.either(*pair, why) for pair in zip(usual, other, strict=True)]

    results = scattered(inside)
    repeats = np.unique(places[inside]).size < inside.sum()
    if repeats and not sole_op(op):
        why = "a scatter writes one place twice, in an order that is implementation-defined"
        ascending = np.argsort(widen(updates[0][inside].real))
        for order in (slice(None, None, -1), ascending, ascending[::-1]):
            results = or_else(results, scattered(inside, order), why)
    whole = np.broadcast_to(inside.all(axis=tuple(numbers[0]), keepdims=True), inside.shape)
    if (whole != inside).any():
        why = "a scatter's window is partly out of bounds, which XLA skips and StableHLO does not"
        results = or_else(results, scattered(whole), why)
    is_broken = repeats and op.attributes.get("unique_indices") == "true"
    is_broken = is_broken or _is_not_sorted(op, indices, numbers)
    return [machine.anything(each, is_broken, _PROMISE) for each in results]


def _is_not_sorted(op: Op, indices: Array, numbers: Sequence[list[int]]) -> bool:
    """Whether the op promises sorted indices, and they are not. A batch starts afresh."""
    if op.attributes.get("indices_are_sorted") != "true" or not indices.size:
        return False
    batch, [vector] = numbers[-2], numbers[-1] or [0]
    indices = indices[..., None] if vector == indices.ndim else indices
    ordered = np.moveaxis(indices, [*batch, vector], [*range(len(batch)), -1])
    groups = ordered.reshape(math.prod(ordered.shape[: len(batch)]), -1, ordered.shape[-1])
    return any(group != sorted(group) for group in groups.tolist())


def sole_op(op: Op) -> str | None:
    """The one op in its region, if that gives the same result in any order."""
    [block] = op.regions[0]
    if len(block.ops) != 2 or sorted(block.ops[0].operands) != sorted(block.arguments):
        return None
    name = block.ops[0].name.partition(".")[2]
    is_returned = block.ops[1].operands == block.ops[0].results
    return name if is_returned and name in _COMMUTATIVE else None


def combine(
    machine: Machine, region: list[Block], left: Sequence[Array], right: Sequence[Array]
) -> list[Array]:
    shape = np.broadcast_shapes(np.shape(left[0]), np.shape(right[0]))
    return [np.broadcast_to(each, shape) for each in machine.run(region, [*left, *right])]


def combine_at(
    machine: Machine, region: list[Block], targets: list[Array], places: Array, updates: list[Array]
) -> list[Array]:
    """Update flat arrays in place, in rounds in each of which no place comes twice."""
    order = np.argsort(places, kind="stable")
    turns = np.arange(len(order)) - np.searchsorted(places[order], places[order])
    by_turn = order[np.argsort(turns, kind="stable")]
    for chosen in np.split(by_turn, np.cumsum(np.bincount(turns))[:-1]):
        at = places[chosen]
        given = [x[chosen].astype(target.dtype) for x, target in zip(updates, targets, strict=True)]
        results = combine(machine, region, [each[at] for each in targets], given)
        for target, result in zip(targets, results, strict=True):
            target[at] = result
    return targets


def _index_select(machine: Machine, op: Op, operand: Array, indices: Array) -> Array:
    """Select as `torch.index_select` does, which unlike a gather takes no index out of range."""
    axis, batch = op.integer("dim") % operand.ndim, op.integer("batch_dims")
    grid, end = list(np.indices(op.shape)), axis + indices.ndim - batch
    chosen = indices[(*grid[:batch], *grid[axis:end])]
    outside = (chosen < 0) | (chosen >= operand.shape[axis])
    result = operand[(*grid[:axis], np.where(outside, 0, chosen), *grid[end:])]
    return machine.anything(np.asarray(result), outside, "torch_index_select reads out of bounds")


RULES: dict[str, Rule] = {
    "pad": _pad,
    "dynamic_slice": _dynamic_slice,
    "dynamic_update_slice": _dynamic_update,
    "gather": _gather,
    "scatter": _scatter,
    "torch_index_select": _index_select,
}
