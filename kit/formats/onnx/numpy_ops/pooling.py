"""Pooling. onnx.reference misplaces uneven padding, and what `ceil_mode` adds at the end."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
from onnx.reference.op_run import OpRun

from kit.core.values.arrays import Array


@dataclass(frozen=True)
class _Tap:
    """What every window reads at one offset of the kernel."""

    index: tuple[Any, ...]  # into the spatial axes, moved to the nearest element
    in_input: Array
    in_padded_input: Array  # with `ceil_mode`, the last window can reach beyond the padding


class MaxPool(OpRun):
    def _run(self, x: Array, **given: Any) -> tuple[Array, ...]:
        sizes = x.shape[2:]
        order: Any = "F" if given["storage_order"] else "C"
        places = np.arange(np.prod(sizes)).reshape(sizes, order=order)
        best, found = np.zeros((), x.dtype), np.array(-1)
        for tap in _taps(sizes, given):
            values = x[(..., *tap.index)]
            wins = tap.in_input & ((found < 0) | (values > best) | np.isnan(best))
            best, found = np.where(wins, values, best), np.where(wins, places[tap.index], found)
        if (found < 0).any():
            raise NotImplementedError("a window of MaxPool holds nothing but padding")
        planes = np.arange(np.prod(x.shape[:2])).reshape(*x.shape[:2], *[1] * len(sizes))
        return (best, found + planes * places.size)[: len(self.output)]


class AveragePool(OpRun):
    def _run(self, x: Array, **given: Any) -> tuple[Array, ...]:
        taps = _taps(x.shape[2:], given)
        terms = sum(t.in_padded_input if given["count_include_pad"] else t.in_input for t in taps)
        if not np.all(terms):
            raise NotImplementedError("a window of AveragePool holds nothing but padding")
        return ((_window_sums(x.astype(np.float64), given) / terms).astype(x.dtype),)


class LpPool(OpRun):
    def _run(self, x: Array, **given: Any) -> tuple[Array, ...]:
        powers = np.abs(x.astype(np.float64)) ** given["p"]
        return ((_window_sums(powers, given) ** (1 / given["p"])).astype(x.dtype),)


def count(marked: Array, given: dict[str, Any]) -> Any:
    """Return how many marked elements each window holds. `given` has the node's attributes."""
    return _window_sums(marked, given)


def ties(x: Array, given: dict[str, Any]) -> Any:
    """Return whether each window holds its largest value more than once."""
    taps = list(_taps(x.shape[2:], given))
    values = [np.where(tap.in_input, x[(..., *tap.index)], -np.inf) for tap in taps]
    best = reduce(np.maximum, values)
    return sum(tap.in_input & (each == best) for tap, each in zip(taps, values, strict=True)) > 1


def _window_sums(x: Array, given: dict[str, Any]) -> Any:
    taps = _taps(x.shape[2:], given)
    return reduce(np.add, (np.where(tap.in_input, x[(..., *tap.index)], 0) for tap in taps))


def _taps(sizes: tuple[int, ...], given: dict[str, Any]) -> Iterator[_Tap]:
    axes = [_along_axis(given, axis, size) for axis, size in enumerate(sizes)]
    for offsets in itertools.product(*axes):
        nearest, in_input, in_padded_input = zip(*offsets, strict=True)
        yield _Tap(
            np.ix_(*nearest),
            reduce(np.logical_and.outer, in_input),
            reduce(np.logical_and.outer, in_padded_input),
        )


def _along_axis(given: dict[str, Any], axis: int, size: int) -> list[tuple[Array, Array, Array]]:
    """Return, for each offset of the kernel, the fields of a `_Tap` along this axis alone."""
    kernel, mode, pads = given["kernel_shape"][axis], given.get("auto_pad"), given.get("pads")
    mode = mode.decode() if isinstance(mode, bytes) else mode or "NOTSET"
    stride = given["strides"][axis] if given.get("strides") else 1
    dilation = given["dilations"][axis] if given.get("dilations") else 1
    extent = (kernel - 1) * dilation + 1
    before, after = pads[axis :: len(pads) // 2] if pads and mode == "NOTSET" else (0, 0)
    if mode.startswith("SAME"):
        padding = max(0, (-(-size // stride) - 1) * stride + extent - size)
        before = (padding + (mode == "SAME_LOWER")) // 2
        after = padding - before
    overhang = stride - 1 if given.get("ceil_mode") and mode == "NOTSET" else 0
    starts = np.arange(-before, size + after - extent + overhang + 1, stride)
    if overhang:
        starts = starts[starts < size]
    reads = (starts + offset * dilation for offset in range(kernel))
    return [(np.clip(at, 0, size - 1), (at >= 0) & (at < size), at < size + after) for at in reads]


OPS: tuple[type[OpRun], ...] = (MaxPool, AveragePool, LpPool)
