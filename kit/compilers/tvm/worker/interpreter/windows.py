"""Relax's convolutions and poolings, in any number of dimensions, with the channels first."""

from typing import Any

import numpy as np

from .memory import Unknown


def conv(given: Any, x: Any, weights: Any) -> Any:
    _require("NC", x, given.data_layout, given.out_layout)
    _require("OI", x, given.kernel_layout)
    windows = _windows(given, _padded(given, x, 0), weights.shape[2:])
    groups, flat = int(given.groups), weights.reshape(*weights.shape[:2], -1)
    pairs = zip(np.split(windows, groups, 1), np.split(flat, groups), strict=True)
    return np.concatenate([np.einsum("nc...k,ock->no...", *pair) for pair in pairs], 1)


def max_pool(given: Any, x: Any) -> Any:
    result = _pooled(given, x, -np.inf, -np.inf).max(-1)
    if np.isinf(result).any():
        raise Unknown("a window has no finite value")
    return result


def avg_pool(given: Any, x: Any) -> Any:
    counted = _pooled(given, np.ones_like(x), int(bool(given.count_include_pad)), 0).sum(-1)
    if not counted.all():
        raise Unknown("a window has no value")
    return _pooled(given, x, 0, 0).sum(-1) / counted


def _pooled(given: Any, x: Any, padding: float, overhang: float) -> Any:
    """Return the windows. With `ceil_mode`, the last one may hang over the end of the padding."""
    _require("NC", x, given.layout, given.out_layout)
    padded, size = _padded(given, x, padding), list(map(int, given.pool_size))
    if given.ceil_mode:
        axes = zip(padded.shape[2:], _spans(given, size), given.strides, strict=True)
        more = [(0, (span - length) % int(stride)) for length, span, stride in axes]
        padded = np.pad(padded, [(0, 0), (0, 0), *more], constant_values=overhang)
    return _windows(given, padded, size)


def _padded(given: Any, x: Any, value: float) -> Any:
    """Return the image with its padding. A negative one cuts values off."""
    amounts, rank = list(map(int, given.padding)), x.ndim - 2
    ends = [(0, 0), (0, 0), *zip(amounts[:rank], amounts[rank:], strict=True)]
    padded = np.pad(x, np.maximum(ends, 0), constant_values=value)
    return padded[tuple(slice(max(0, -start), min(0, end) or None) for start, end in ends)]


def _spans(given: Any, size: Any) -> list[int]:
    return [(extent - 1) * int(gap) + 1 for extent, gap in zip(size, given.dilation, strict=True)]


def _windows(given: Any, x: Any, size: Any) -> Any:
    """Return the windows of an image, with one more axis for the place in the window."""
    axes = tuple(range(2, x.ndim))
    windows = np.lib.stride_tricks.sliding_window_view(x, _spans(given, size), axes)
    steps = [1, 1, *map(int, given.strides), *map(int, given.dilation)]
    windows = windows[tuple(slice(None, None, step) for step in steps)]
    return windows.reshape(*windows.shape[: x.ndim], -1)


def _require(first_axes: str, x: Any, *layouts: Any) -> None:
    if other := {str(each) for each in layouts} - {first_axes + "DHW"[2 - x.ndim :]}:
        raise Unknown(f"it has no rule for the layout {min(other)}")
