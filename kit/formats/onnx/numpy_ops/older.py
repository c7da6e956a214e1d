"""Ops as earlier opsets define them."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from kit.core.values.arrays import Array


def _over_trailing_axes(rows_to_rows: Callable[[Array], Array], x: Array, axis: int = 1) -> Array:
    if not x.size:
        return x
    rows = x.reshape(int(np.prod(x.shape[:axis])), -1).astype(np.float64)
    return rows_to_rows(rows).reshape(x.shape).astype(x.dtype)


def _log_softmax(rows: Array) -> Any:
    shifted = rows - rows.max(1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(1, keepdims=True))


def _hardmax(rows: Array) -> Any:
    return np.arange(rows.shape[1]) == rows.argmax(1)[:, None]


def _batch_normalization(
    x: Array, *statistics: Array, epsilon: float = 1e-5, momentum: float = 0, spatial: int = 1
) -> Any:
    """Normalise in test mode, which one output implies whatever the momentum."""
    shape = (-1, *[1] * (x.ndim - 2)) if spatial else x.shape[1:]
    scale, bias, mean, variance = (each.reshape(shape) for each in statistics)
    return ((x - mean) / np.sqrt(variance + epsilon) * scale + bias).astype(x.dtype)


def _dequantize(x: Array, scale: Array, zero: Array | None = None, axis: int = 1) -> Any:
    def along_axis(values: Array) -> Array:
        return values.reshape(-1, *[1] * (x.ndim - 1 - axis % x.ndim if values.size > 1 else 0))

    offset = 0 if zero is None else along_axis(zero)
    result = (x.astype(np.int64) - offset) * along_axis(scale)
    return result.reshape(x.shape).astype(scale.dtype)


def _upsample(x: Array, scales: Any, mode: str = "nearest") -> Array:
    if min(scales) < 1:
        raise NotImplementedError("before opset 11, ONNX does not say how to sample down")
    result = x
    for axis, scale in enumerate(scales):
        size = x.shape[axis]
        at = np.minimum(np.arange(int(size * scale)) / scale, size - 1)
        low = at.astype(np.int64)
        below, above = result.take(low, axis), result.take(np.minimum(low + 1, size - 1), axis)
        share = (at - low).reshape(-1, *[1] * (x.ndim - axis - 1))
        result = below if mode == "nearest" or scale == 1 else below + (above - below) * share
    return result.astype(x.dtype)


def layer_normalization(
    x: Array,
    scale: Array,
    bias: Array | None = None,
    axis: int = -1,
    epsilon: float = 1e-5,
    stash_type: int = 1,
    centred: bool = True,
) -> Any:
    """ONNX Runtime had it before ONNX did."""
    axes, wide = tuple(range(axis % x.ndim, x.ndim)), x.astype(np.float64)
    wide = wide - wide.mean(axes, keepdims=True) if centred else wide
    scaled = wide / np.sqrt(np.square(wide).mean(axes, keepdims=True) + epsilon) * scale
    return (scaled if bias is None else scaled + bias).astype(x.dtype)


# By name: the opsets, and the function.
OPS: dict[str, tuple[range, Callable[..., Any]]] = {
    "Softmax": (range(13), partial(_over_trailing_axes, lambda rows: np.exp(_log_softmax(rows)))),
    "LogSoftmax": (range(13), partial(_over_trailing_axes, _log_softmax)),
    "Hardmax": (range(13), partial(_over_trailing_axes, _hardmax)),
    "BatchNormalization": (range(7, 14), _batch_normalization),
    "DequantizeLinear": (range(19), _dequantize),
    "Unsqueeze": (range(13), lambda x, axes: np.expand_dims(x, tuple(axes))),
    "Squeeze": (range(13), lambda x, axes=None: x.squeeze(None if axes is None else tuple(axes))),
    "Upsample": (range(7, 10), _upsample),
    "Resize": (range(10, 11), _upsample),
    "LayerNormalization": (range(17), layer_normalization),
}
