"""Ops that onnx.reference gets right once their inputs, attributes or results are adjusted.

Each function gets `run`, which is onnx.reference's own for the model's opset, and returns a tuple.
"""

from collections.abc import Callable
from typing import Any

import ml_dtypes
import numpy as np

from kit.core.values.arrays import Array, is_inexact

Run = Callable[..., Any]
_FAR = 2**20  # beyond every quantised type, and well within int32


def _attention(run: Run, *inputs: Any, **given: Any) -> Any:
    """Correct onnx.reference's Attention.

    Its fourth output has the softcap even in mode 0, which asks for the plain product.
    """
    outputs = run(*inputs, **given)
    if len(outputs) < 4 or not given.get("softcap") or given.get("qk_matmul_output_mode"):
        return outputs
    return (*outputs[:3], run(*inputs, **given | {"softcap": 0.0})[3])


def _batch_normalization(run: Run, *inputs: Array, **given: Any) -> Any:
    """Correct onnx.reference's BatchNormalization.

    It gives the running statistics in another type than they came in.
    """
    y, *statistics = run(*inputs, **given)
    return (y, *(each.astype(inputs[3].dtype) for each in statistics))


def _conv_transpose(run: Run, x: Array, weights: Array, bias: Any = None, **given: Any) -> Any:
    """Correct onnx.reference's ConvTranspose.

    It mixes up the channels of groups, and crops to an `output_shape` only at the end.
    """
    if given.get("output_shape") and not given["auto_pad"].startswith("SAME"):
        padding = conv_transpose_padding(x, weights, given)
        if padding.max() > 0 > padding.min():
            raise NotImplementedError("the output_shape of ConvTranspose both crops and extends")
        if padding.max() > 0:
            given |= {"auto_pad": "SAME_LOWER", "pads": None}
    groups = given.pop("group") or 1
    biases = [None] * groups if bias is None else np.split(bias, groups)
    parts = zip(np.split(x, groups, 1), np.split(weights, groups), biases, strict=True)
    return (np.concatenate([run(*part, group=1, **given)[0] for part in parts], 1),)


def conv_transpose_padding(x: Array, weights: Array, given: dict[str, Any]) -> Array:
    """Return, by axis, how much is cropped to reach the `output_shape`, or that of SAME."""
    sizes, kernel = np.array(x.shape[2:]), np.array(weights.shape[2:])
    strides, dilations = (np.array(given.get(name) or 1) for name in ("strides", "dilations"))
    whole = (
        strides * (sizes - 1) + (kernel - 1) * dilations + 1 + (given.get("output_padding") or 0)
    )
    return np.asarray(whole - np.array(given.get("output_shape") or sizes * strides)[-len(sizes) :])


def _deform_conv(run: Run, x: Array, *inputs: Any, **given: Any) -> Any:
    if x.dtype == np.float64:
        raise NotImplementedError("it works out the coordinates of DeformConv in float32")
    return run(x, *inputs, **given)


def _one_hot(run: Run, indices: Array, depth: Array, values: Array, **given: Any) -> Any:
    """Correct onnx.reference's OneHot. It does not cast floats to integers first."""
    return run(indices.astype(np.int64), depth.astype(np.int64).reshape(()), values, **given)


def _prelu(run: Run, x: Array, slope: Array) -> Any:
    """Correct onnx.reference's PRelu. It multiplies a zero by the slope, which may be infinite."""
    return (np.where(x == 0, x, run(x, slope)[0]),)


def _quantize(run: Run, x: Array, scale: Array, zero: Any = None, **given: Any) -> Any:
    """Correct onnx.reference's QuantizeLinear.

    It passes through int32 before it saturates, which turns a large value negative.
    """
    [result] = run(x, scale, zero, **given)
    if is_inexact(result.dtype):
        return (result,)
    # Quantising to a float shows where the quotient is far out, whatever the scale's layout.
    as_float = np.zeros(scale.shape, ml_dtypes.float8_e5m2)
    layout = {name: given[name] for name in ("axis", "block_size") if name in given}
    [quotient] = run(x.astype(np.float64) / _FAR, scale, as_float, **layout)
    limits = ml_dtypes.iinfo(result.dtype)
    result = np.where(quotient >= 1, np.array(limits.max, result.dtype), result)
    return (np.where(quotient <= -1, np.array(limits.min, result.dtype), result),)


def _reduce_sum_square(run: Run, x: Array, *axes: Any, **given: Any) -> Any:
    """Correct onnx.reference's ReduceSumSquare. It widens integers."""
    return (np.asarray(run(x, *axes, **given)[0]).astype(x.dtype),)


def _resize(run: Run, x: Array, *inputs: Any, **given: Any) -> Any:
    """Correct onnx.reference's Resize.

    It takes the nearest value by a weighted sum, which spreads NaN and rounds an int64.
    """
    if given["mode"] != "nearest" or not x.size:
        return run(x, *inputs, **given)
    places = np.arange(x.size, dtype=np.float64).reshape(x.shape)
    [chosen] = run(places, *inputs, **given | {"extrapolation_value": -1.0})
    outside = np.array(given["extrapolation_value"]).astype(x.dtype)
    return (np.where(chosen < 0, outside, x.ravel()[chosen.astype(np.int64)]),)


# By name: the first opset, and the function.
OPS: dict[str, tuple[int, Run]] = {
    "Attention": (23, _attention),
    "BatchNormalization": (14, _batch_normalization),
    "ConvTranspose": (1, _conv_transpose),
    "DeformConv": (19, _deform_conv),
    "OneHot": (9, _one_hot),
    "PRelu": (7, _prelu),
    "QuantizeLinear": (10, _quantize),
    "ReduceSumSquare": (1, _reduce_sum_square),
    "Resize": (11, _resize),
}
