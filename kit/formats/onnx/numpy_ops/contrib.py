"""The ops that ONNX Runtime's commonest fusions make, from what each is documented to compute.

With these, blame can tell a wrong fusion from a wrong kernel. An attribute that a function does
not take is an error, and so gives no reference.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import onnx
from onnx.reference import ReferenceEvaluator

from kit.core.values.arrays import Array
from kit.formats.onnx.numpy_ops.older import layer_normalization

DOMAIN = "com.microsoft"
_OPSET = 17
_PARAMETERS = {"LeakyRelu": ("alpha",), "HardSigmoid": ("alpha", "beta")}


def _standard(op: str, *inputs: Array | None, **attributes: Any) -> Any:
    feed = {f"x{n}": each for n, each in enumerate(inputs) if each is not None}
    node = onnx.helper.make_node(op, list(feed), ["y"], **attributes)
    graph = onnx.helper.make_graph(
        [node],
        op,
        [onnx.helper.make_empty_tensor_value_info(name) for name in feed],
        [onnx.helper.make_empty_tensor_value_info("y")],
    )
    return next(iter(ReferenceEvaluator(graph, opsets={"": _OPSET}).run(None, feed)))


def _fused_matmul(a: Array, b: Array, alpha: float = 1, **transposed: int) -> Any:
    def operand(x: Array, name: str) -> Array:
        if transposed.get(f"transBatch{name}"):
            x = np.moveaxis(x, 0, -2)
        return x.swapaxes(-1, -2) if transposed.get(f"trans{name}") and x.ndim > 1 else x

    return np.asarray(alpha * (operand(a, "A") @ operand(b, "B"))).astype(a.dtype)


def _fused_gemm(*inputs: Array, activation: str, **attributes: Any) -> Any:
    prefix = "activation_"
    own = {key: value for key, value in attributes.items() if not key.startswith(prefix)}
    others = {key.removeprefix(prefix): attributes[key] for key in attributes.keys() - own.keys()}
    return _standard(activation, _standard("Gemm", *inputs, **own), **others)


def _fused_conv(
    x: Array,
    weights: Array,
    bias: Array | None = None,
    addend: Array | None = None,
    activation: str = "Identity",
    activation_params: Sequence[float] = (),
    **attributes: Any,
) -> Any:
    result = _standard("Conv", x, weights, bias, **attributes)
    result = result if addend is None else result + addend
    if activation == "Clip":
        return np.minimum(np.maximum(result, activation_params[0]), activation_params[1])
    parameters = zip(_PARAMETERS.get(activation, ()), activation_params, strict=True)
    return _standard(activation, result, **dict(parameters))


def _gelu(x: Array, bias: Array | float = 0) -> Any:
    wide = x.astype(np.float64) + bias
    erf = np.vectorize(math.erf, [np.float64])
    return (wide / 2 * (1 + erf(wide / math.sqrt(2)))).astype(x.dtype)


def _fast_gelu(x: Array, bias: Array | None = None) -> Any:
    wide = x.astype(np.float64) + (0 if bias is None else bias)
    inner = math.sqrt(2 / math.pi) * (wide + 0.044715 * wide**3)
    return (wide / 2 * (1 + np.tanh(inner))).astype(x.dtype)


def _quick_gelu(x: Array, alpha: float = 1.702) -> Any:
    return (x * (1 + np.tanh(alpha * x.astype(np.float64) / 2)) / 2).astype(x.dtype)


def _skip_layer_normalization(
    x: Array,
    skip: Array,
    scale: Array,
    shift: Array | None = None,
    bias: Array | None = None,
    epsilon: float = 1e-12,
) -> Any:
    total = x + skip if bias is None else x + skip + bias
    return layer_normalization(total, scale, shift, epsilon=epsilon)


OPS: dict[str, Callable[..., Any]] = {
    "FusedMatMul": _fused_matmul,
    "FusedGemm": _fused_gemm,
    "FusedConv": _fused_conv,
    "Gelu": _gelu,
    "BiasGelu": _gelu,
    "FastGelu": _fast_gelu,
    "QuickGelu": _quick_gelu,
    "SkipLayerNormalization": _skip_layer_normalization,
}
IN_THE_STANDARD_DOMAIN: dict[str, Callable[..., Any]] = {
    "SimplifiedLayerNormalization": partial(layer_normalization, centred=False)
}
