"""The inputs on which ONNX does not say what an operator gives."""

from collections.abc import Sequence
from dataclasses import dataclass

import ml_dtypes
import numpy as np
import onnx

from kit.core.values.arrays import Array
from kit.formats.onnx.simulation.operators import attributes_of

_OPSET_THAT_DEFINES_ALL_SHIFTS = 28


@dataclass(frozen=True)
class Undefined:
    what: str
    results: Array  # True for each result that is undefined; it broadcasts to their shape
    safe_inputs: Sequence[Array | None]  # on which the kernel does not fail


def find_undefined(
    node: onnx.NodeProto, inputs: Sequence[Array | None], opset: int
) -> Undefined | None:
    first, second = [*inputs, None, None][:2]
    if not isinstance(first, np.ndarray):
        return None
    found = None
    if node.op_type == "Cast" and first.dtype == np.float64:
        found = _cast_to_integer(first, attributes_of(node)["to"])
    elif second is None:
        return None
    elif node.op_type in ("Div", "Mod") and first.dtype.kind in "iu":
        overflows = (first == np.iinfo(first.dtype).min) & (second.astype(np.float64) == -1)
        bad = (second == 0) | overflows
        divisors = np.where(bad, 1, second).astype(second.dtype)
        found = Undefined("divides an integer by zero, or overflows", bad, [first, divisors])
    elif node.op_type == "BitShift" and opset < _OPSET_THAT_DEFINES_ALL_SHIFTS:
        too_far = (second >= 8 * first.itemsize) | (second < 0)
        found = Undefined("shifts by the whole width or more", too_far, inputs)
    elif node.op_type == "Pow" and first.dtype.kind in "iu":
        negative = (second < 0) & (np.abs(first) != 1)
        exponents = np.where(negative, 0, second).astype(second.dtype)
        found = Undefined("raises an integer to a negative power", negative, [first, exponents])
    elif node.op_type.startswith("Scatter") and attributes_of(node).get("reduction") in (
        None,
        b"none",
    ):
        found = Undefined("writes one element twice", _written_twice(node, first, second), inputs)
    return found if found and found.results.any() else None


def _cast_to_integer(values: Array, to: int) -> Undefined | None:
    dtype = onnx.helper.tensor_dtype_to_np_dtype(to)
    if "int" not in dtype.name:
        return None
    limits = ml_dtypes.iinfo(dtype)
    fits = (values > limits.min - 1.0) & (values < limits.max + 1.0)
    what = f"converts a NaN, an infinity or a float out of range to {dtype.name}"
    return Undefined(what, np.asarray(~fits), [np.where(fits, values, 0)])


def _written_twice(node: onnx.NodeProto, data: Array, indices: Array) -> Array:
    writes = np.zeros(data.shape, np.int64)
    if node.op_type == "ScatterND":
        places = list(np.moveaxis(indices, -1, 0))
    else:
        places = list(np.indices(indices.shape, sparse=True))
        places[attributes_of(node).get("axis", 0)] = indices
    np.add.at(writes, tuple(places), 1)
    return writes > 1
