"""Relax's convolution and pooling, in two dimensions and with the channels first."""

from typing import Any

import numpy as np

from .memory import Unknown


def conv2d(given: Any, x: Any, weights: Any) -> Any:
    _require("NCHW", given.data_layout, given.out_layout)
    _require("OIHW", given.kernel_layout)
    windows, groups = _windows(given, x, weights.shape[2:], 0), int(given.groups)
    pairs = zip(np.split(windows, groups, 1), np.split(weights, groups), strict=True)
    return np.concatenate([np.einsum("nchwij,ocij->nohw", *pair) for pair in pairs], 1)


def max_pool2d(given: Any, x: Any) -> Any:
    result = _pooled(given, x, -np.inf).max((4, 5))
    if np.isinf(result).any():
        raise Unknown("a window has no finite value")
    return result


def avg_pool2d(given: Any, x: Any) -> Any:
    counted = _pooled(given, np.ones_like(x), int(bool(given.count_include_pad)))
    return _pooled(given, x, 0).sum((4, 5)) / counted.sum((4, 5))


def _pooled(given: Any, x: Any, padding: float) -> Any:
    _require("NCHW", given.layout, given.out_layout)
    if given.ceil_mode:
        raise Unknown("it has no rule for pooling with ceil_mode")
    return _windows(given, x, list(map(int, given.pool_size)), padding)


def _windows(given: Any, x: Any, size: Any, padding: float) -> Any:
    """Return the windows of an image, with two more axes for the place in the window."""
    top, left, bottom, right = map(int, given.padding)
    (down, across), gaps = map(int, given.strides), list(map(int, given.dilation))
    padded = np.pad(x, [(0, 0), (0, 0), (top, bottom), (left, right)], constant_values=padding)
    span = tuple((extent - 1) * gap + 1 for extent, gap in zip(size, gaps, strict=True))
    windows = np.lib.stride_tricks.sliding_window_view(padded, span, (2, 3))
    return windows[:, :, ::down, ::across, :: gaps[0], :: gaps[1]]


def _require(layout: str, *given: Any) -> None:
    if other := {str(each) for each in given} - {layout}:
        raise Unknown(f"it has no rule for the layout {min(other)}")
