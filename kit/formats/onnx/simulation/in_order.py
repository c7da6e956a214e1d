"""Sums done one term after another in the declared type, as the simplest compiler does them.

Their error is not random: once the total is large, every small term is rounded the same way.
"""

from collections.abc import Sequence

import numpy as np
import onnx

from kit.core.values.arrays import Array, DType
from kit.formats.onnx.simulation.operators import attributes_of

MOST_PRODUCTS = 2**28  # a larger matrix product is left to the random trials
_PRODUCTS_AT_ONCE = 2**22


def sum_in_order(
    node: onnx.NodeProto, inputs: Sequence[Array | None], dtype: DType
) -> Array | None:
    """The node's result, or None if it is not worked out this way. Its shape may be flattened."""
    first, second, third = [*inputs, None, None][:3]
    if first is None or not first.size:
        return None
    attributes = attributes_of(node)
    if node.op_type == "CumSum":
        assert second is not None
        if attributes.get("exclusive") or attributes.get("reverse"):
            return None
        return np.cumsum(first.astype(dtype), int(second.item()), dtype).astype(np.float64)
    if node.op_type == "MatMul":
        assert second is not None
        return _matrix_product(first, second, dtype)
    if node.op_type == "Gemm":
        assert second is not None
        left = first.T if attributes.get("transA") else first
        right = second.T if attributes.get("transB") else second
        if (product := _matrix_product(left, right, dtype)) is None:
            return None
        bias = 0 if third is None else attributes.get("beta", 1) * third
        return np.asarray(attributes.get("alpha", 1) * product + bias)

    axes = list(attributes.get("axes", () if second is None else second.ravel()))
    if node.op_type == "GlobalAveragePool":
        axes = list(range(2, first.ndim))
    elif not axes and attributes.get("noop_with_empty_axes"):
        return None
    axes = sorted(axis % first.ndim for axis in axes) or list(range(first.ndim))
    moved = np.moveaxis(first, axes, range(-len(axes), 0))
    terms = moved.reshape(*moved.shape[: first.ndim - len(axes)], -1)
    match node.op_type:
        case "ReduceSum":
            return _last_axis(terms, dtype)
        case "ReduceL1":
            return _last_axis(np.abs(terms), dtype)
        case "ReduceSumSquare":
            return _last_axis(terms**2, dtype)
        case "ReduceL2":
            return np.asarray(np.sqrt(_last_axis(terms**2, dtype)))
    return np.asarray(_last_axis(terms, dtype) / terms.shape[-1])


def likely_drift(inputs: Sequence[Array], terms: int, dtype: DType) -> float:
    """The relative error of summing that many of the first input's values in order.

    It stands in for a sum that is not worked out here. Terms of both signs do not drift.
    """
    if any((array < 0).any() and (array > 0).any() for array in inputs[1:2]):
        return 0
    sample = np.abs(inputs[0].ravel()[:terms])
    drift = _last_axis(sample, dtype) / sample.sum() - 1 if sample.any() else 0
    return float(drift) if np.isfinite(drift) else 0


def _last_axis(terms: Array, dtype: DType) -> Array:
    return np.asarray(np.cumsum(terms.astype(dtype), -1, dtype)[..., -1], np.float64)


def _matrix_product(left: Array, right: Array, dtype: DType) -> Array | None:
    left = left[np.newaxis] if left.ndim == 1 else left
    right = right[:, np.newaxis] if right.ndim == 1 else right
    batch = np.broadcast_shapes(left.shape[:-2], right.shape[:-2])
    rows, length = left.shape[-2:]
    products_per_row = int(np.prod(batch)) * length * right.shape[-1]
    if not 0 < rows * products_per_row <= MOST_PRODUCTS:
        return None
    columns = np.swapaxes(right, -1, -2)[..., np.newaxis, :, :]
    step = max(1, _PRODUCTS_AT_ONCE // products_per_row)
    parts = [
        _last_axis(left[..., start : start + step, np.newaxis, :] * columns, dtype)
        for start in range(0, rows, step)
    ]
    return np.concatenate(parts, axis=-2)
