"""Whether ONNX says what a node gives on these values."""

from collections.abc import Callable, Sequence

import numpy as np
import onnx

from kit.core.values.arrays import Array, is_inexact, widen
from kit.formats.onnx.simulation.undefined import find_undefined

Values = Sequence[Array | None]

# ONNX does not say that integers wrap around.
_CAN_OVERFLOW = {
    *("Add", "Sub", "Mul", "Neg", "Abs", "Pow", "PRelu", "MatMul", "Gemm", "Einsum", "CumSum"),
    *("ReduceSum", "ReduceProd", "ReduceL1", "ReduceSumSquare", "ScatterElements", "ScatterND"),
}
# Nor where a NaN ranks.
_RANKS_VALUES = {"ArgMax", "ArgMin", "TopK", "Hardmax", "Unique", "MaxPool", "GlobalMaxPool"}
_QUANTISES = {"QuantizeLinear", "DynamicQuantizeLinear"}
_LARGEST_QUANTISED = 1e6  # beyond it, the division by the scale may not fit an integer


def is_defined(
    node: onnx.NodeProto, inputs: Values, opset: int, evaluate: Callable[[Values], list[Array]]
) -> bool:
    """`evaluate` gives the node's outputs for other inputs."""
    wide = [x if x is None or not is_inexact(x.dtype) else widen(x) for x in inputs]
    first = wide[0]
    assert first is not None
    if find_undefined(node, wide, opset):
        return False
    if node.op_type in _RANKS_VALUES:
        return not np.isnan(first).any()
    if node.op_type in _QUANTISES:
        return bool((np.abs(first) < _LARGEST_QUANTISED).all())
    if node.op_type in _CAN_OVERFLOW and first.dtype.kind in "iu":
        return not _overflows(node, inputs, evaluate)
    return True


def _overflows(
    node: onnx.NodeProto, inputs: Values, evaluate: Callable[[Values], list[Array]]
) -> bool:
    first = inputs[0]
    assert first is not None
    operands = range(len(inputs))
    if node.op_type.startswith(("Reduce", "CumSum")):
        operands = range(1)  # the second input names axes
    elif node.op_type.startswith("Scatter"):
        operands = range(0, 3, 2)  # the second input holds indices
    as_floats = [
        x.astype(np.float64) if x is not None and position in operands else x
        for position, x in enumerate(inputs)
    ]
    exact, limits = evaluate(as_floats)[0], np.iinfo(first.dtype)
    return not ((exact >= limits.min) & (exact < limits.max + 1.0)).all()
