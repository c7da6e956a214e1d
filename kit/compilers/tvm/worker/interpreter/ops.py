"""Relax's common ops, in numpy. Floats are computed as float64, and rounded afterwards."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from . import windows
from .arithmetic import FUNCTIONS, wraps
from .memory import Fault, Tensor, Unknown

Op = Callable[..., Any]


def apply(name: str, arguments: list[Any], attributes: Any) -> Any:
    if name not in _PLAIN and name not in _WITH_ATTRIBUTES:
        raise Unknown(f"it has no rule for R.{name}")
    operands = list(map(_operand, arguments))
    arrays = [each for each in operands if isinstance(each, np.ndarray)]
    if name in _UNDEFINED_ON_NAN and any(np.isnan(array).any() for array in arrays):
        raise Unknown(f"TVM does not define R.{name} on a NaN")
    if name in _ONLY_ON_FLOATS and any(array.dtype.kind != "f" for array in arrays):
        raise Unknown(f"it has no rule for R.{name} on integers")
    compute = _PLAIN[name] if name in _PLAIN else partial(_WITH_ATTRIBUTES[name], attributes)
    result = compute(*operands)
    if name in _CAN_OVERFLOW and arrays[0].dtype.kind == "b":
        raise Unknown(f"it has no rule for R.{name} on booleans")
    if name in _CAN_OVERFLOW and arrays[0].dtype.kind in "iu":
        _require_no_overflow(name, compute, arrays, np.asarray(result))
    return result


def _require_no_overflow(name: str, compute: Op, arrays: list[Any], result: Any) -> None:
    if wraps(dtype := arrays[0].dtype):
        return
    true = compute(*(array.astype(np.float64) for array in arrays))
    # f64 is too coarse for the edges of 64 bits, but what wrapped is a whole range away.
    if not np.all(np.abs(true - result.astype(dtype)) < 2.0 ** (8 * dtype.itemsize - 1)):
        raise Unknown(f"R.{name} overflows {dtype}, which TVM does not define")


def cast(array: Any, dtype: Any) -> Any:
    result = array.astype(dtype)
    if array.dtype.kind != "f":
        return result
    if dtype.kind in "iu":
        is_defined = result == np.trunc(array)
    elif dtype.itemsize == 1:
        is_defined = np.isfinite(array if dtype.kind == "b" else result.astype(float))
    else:
        return result
    if not np.all(is_defined):
        raise Unknown(f"a value is beyond the range of {dtype}")
    return result


def _operand(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_operand, value))
    if not isinstance(value, Tensor):
        return value
    return value.array() if value.dtype.kind in "biu" else value.array().astype(np.float64)


def _axes(given: Any) -> Any:
    if given is None:
        return None
    if not hasattr(given, "__len__"):
        return int(given)
    if not len(given):
        raise Unknown("releases differ on an empty list of axes")
    return tuple(map(int, given))


def _reduction(reduce: Op) -> Op:
    return lambda given, x: reduce(x, axis=_axes(given.axis), keepdims=bool(given.keepdims))


def _position_of(find: Op, reduce: Op) -> Op:
    def position(x: Any, axis: Any, keepdims: bool) -> Any:
        if np.any(np.sum(x == reduce(x, axis=axis, keepdims=True), axis=axis) > 1):
            raise Unknown("several values are the extreme one")
        return find(x, axis=axis, keepdims=keepdims)

    return _reduction(position)


def _broadcast_to(x: Any, shape: tuple[int, ...]) -> Any:
    try:
        return np.broadcast_to(x, shape)
    except ValueError as error:
        raise Fault(f"it broadcasts a tensor of shape {x.shape} to {shape}") from error


def _clip(x: Any, low: Any, high: Any) -> Any:
    if not low <= high:
        raise Unknown("the bounds of R.clip are not in order")
    return np.clip(x, low, high)


def _matmul(given: Any, a: Any, b: Any) -> Any:
    """Multiply two matrices, integers in a wider type than the operands'."""
    return np.matmul(*(x.astype(np.int64) if x.dtype.kind in "iu" else x for x in (a, b)))


def _one_hot(given: Any, indices: Any, on: Any, off: Any) -> Any:
    is_on = indices[..., np.newaxis] == np.arange(int(given.depth))
    return np.moveaxis(np.where(is_on, on, off), -1, int(given.axis))


def _softmax(given: Any, x: Any) -> Any:
    powers = np.exp(x - x.max(int(given.axis), keepdims=True))
    return powers / powers.sum(int(given.axis), keepdims=True)


def _split(given: Any, x: Any) -> Any:
    where = given.indices_or_sections
    return np.split(x, _axes(where), int(given.axis))


def _take(given: Any, x: Any, indices: Any) -> Any:
    if np.any(indices < 0):
        raise Unknown("R.take has a negative index")
    size = x.size if given.axis is None else x.shape[int(given.axis)]
    if np.any(indices >= size) and str(getattr(given, "mode", "fast")) == "fast":
        raise Fault("R.take is given an index out of bounds")
    return np.take(x, indices, _axes(given.axis))


def _strided_slice(given: Any, x: Any, axes: Any, begin: Any, end: Any, steps: Any = None) -> Any:
    slices = [slice(None)] * x.ndim
    for axis, *span in zip(axes, begin, end, steps or [1] * len(axes), strict=True):
        if min(span) < 0:
            raise Unknown("R.strided_slice counts backwards")
        slices[axis] = slice(*span)
    return x[tuple(slices)]


_AS_IN_NUMPY = (
    "add subtract multiply divide power negative abs square sign maximum minimum equal not_equal "
    "less less_equal greater greater_equal logical_and logical_or logical_xor logical_not "
    "bitwise_and bitwise_or bitwise_xor isnan isinf isfinite where zeros_like ones_like "
    "full zeros ones"
)
_PLAIN: dict[str, Op] = {
    **FUNCTIONS,
    **{name: getattr(np, name) for name in _AS_IN_NUMPY.split()},
    "broadcast_to": _broadcast_to,
    "clip": _clip,
    "full_like": lambda x, value: np.full(x.shape, value),
    "flatten": np.ravel,
    "nn.relu": lambda x: np.maximum(x, 0),
    "nn.silu": lambda x: x * FUNCTIONS["sigmoid"](x),
    "nn.gelu": lambda x: x * (1 + FUNCTIONS["erf"](x / np.sqrt(2))) / 2,
}
_WINDOWED: dict[str, Op] = {
    f"nn.{rule.__name__}{rank}d": rule
    for rule in (windows.conv, windows.max_pool, windows.avg_pool)
    for rank in (1, 2, 3)
}
_WITH_ATTRIBUTES: dict[str, Op] = {
    **{name: _reduction(getattr(np, name)) for name in ("sum", "prod", "mean", "max", "min")},
    "argmax": _position_of(np.argmax, np.max),
    "argmin": _position_of(np.argmin, np.min),
    "astype": lambda given, x: x,
    "concat": lambda given, parts: np.concatenate(parts, _axes(given.axis)),
    "expand_dims": lambda given, x: np.expand_dims(x, _axes(given.axis)),
    "matmul": _matmul,
    **_WINDOWED,
    "one_hot": _one_hot,
    "nn.leakyrelu": lambda given, x: np.where(x > 0, x, x * float(given.alpha)),
    "nn.softmax": _softmax,
    "split": _split,
    "stack": lambda given, parts: np.stack(parts, _axes(given.axis) or 0),
    "permute_dims": lambda given, x: np.transpose(x, _axes(given.axes)),
    "squeeze": lambda given, x: np.squeeze(x, _axes(given.axis)),
    "strided_slice": _strided_slice,
    "take": _take,
}
_UNDEFINED_ON_NAN = {
    *("maximum", "minimum", "max", "min", "argmax", "argmin", "clip", "sign", "not_equal"),
    *("nn.max_pool1d", "nn.max_pool2d", "nn.max_pool3d", "nn.leakyrelu"),
    *("nn.relu", "nn.softmax", "logical_and", "logical_or", "logical_xor", "logical_not"),
}
_CAN_OVERFLOW = {
    *("add", "subtract", "multiply", "negative", "abs", "square", "sum", "prod", "matmul"),
}
_ONLY_ON_FLOATS = {
    *FUNCTIONS,
    "divide",
    "power",
    "mean",
    *("nn.silu", "nn.gelu", "nn.leakyrelu", "nn.softmax"),
    *_WINDOWED,
}
