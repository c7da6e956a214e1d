"""The kinds of arithmetic that a trial can use. Each says what becomes of one node's result."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, TypeGuard

import ml_dtypes
import numpy as np
import onnx

from kit.core.judging.op_classes import OpClass
from kit.core.judging.rounding import epsilon, is_round_number, overflows, relative_deviation
from kit.core.values.arrays import Array, DType, element_name
from kit.formats.onnx.simulation import operators
from kit.formats.onnx.simulation.in_order import likely_drift, sum_in_order

Inputs = Sequence[Array | None]
_F32 = np.dtype("float32")


@dataclass(frozen=True)
class Operation:
    """One execution of an inexact node."""

    node: onnx.NodeProto
    dtype: DType  # the float type that it works in
    inputs: Inputs
    results: int  # how many values its first output has

    @cached_property
    def terms(self) -> int:
        shapes = [each.shape for each in self.inputs if isinstance(each, np.ndarray)]
        return operators.count_terms(self.node, shapes, self.results) if shapes else 1

    @cached_property
    def deviation(self) -> float:
        """The standard deviation of its relative error."""
        is_plain = self.is_plain_sum or self.classes & (OpClass.ROUNDED_ONCE | OpClass.JUMP)
        return relative_deviation(self.dtype, self.terms, is_function=not is_plain)

    @property
    def classes(self) -> OpClass:
        return operators.classes_of(self.node.op_type)

    @property
    def is_plain_sum(self) -> bool:
        """Whether the simplest compiler would do no more than add its terms in order."""
        return self.classes == OpClass.SUM


class Arithmetic:
    """No rounding at all: every intermediate value is as wide as it can be."""

    def inputs(self, operation: Operation) -> Inputs:
        return operation.inputs

    def result(self, operation: Operation, value: Array, dtype: DType) -> Array:
        return value


class OverflowFinder(Arithmetic):
    """No rounding either. It notes the first node whose result its declared type cannot hold."""

    overflow = ""

    def result(self, operation: Operation, value: Array, dtype: DType) -> Array:
        if not self.overflow and overflows(value, dtype).any():
            node = operation.node
            name = node.name or node.output[0]
            self.overflow = f"the {node.op_type} {name!r} overflows {element_name(dtype)}"
        return value


@dataclass
class Strict(Arithmetic):
    """Every result is rounded to its declared type, and sums are done in order."""

    # What becomes of a denormal. Library functions often clamp it to the smallest normal number.
    denormals: Literal["kept", "zero", "normal"] = "kept"
    in_order: bool = True

    def inputs(self, operation: Operation) -> Inputs:
        return [
            self._underflow(value, operation.dtype) if _is_float(value) else value
            for value in operation.inputs
        ]

    def result(self, operation: Operation, value: Array, dtype: DType) -> Array:
        if self.in_order and operation.terms > 1:
            value = _summed_in_order(operation, value, dtype)
        return self._underflow(value, dtype).astype(dtype).astype(np.float64)

    def _underflow(self, value: Array, dtype: DType) -> Array:
        if self.denormals == "kept":
            return value
        tiny = float(ml_dtypes.finfo(dtype).tiny)
        replacement = tiny if self.denormals == "normal" else 0.0
        is_denormal = (np.abs(value) < tiny) & (value != 0)
        return np.where(is_denormal, np.copysign(replacement, value), value)


class Noisy(Arithmetic):
    """Each inexact value gains a random error: `scale` times what rounding typically makes.

    An op that rounds more than once gains it on its data as well as on its result, which is how a
    sum that cancels gets an error that follows its terms.
    """

    def __init__(self, seed: int, scale: float) -> None:
        self._random, self._scale = np.random.default_rng(seed), scale

    def inputs(self, operation: Operation) -> Inputs:
        kind, inputs = operation.node.op_type, list(operation.inputs)
        if OpClass.ROUNDED_ONCE in operation.classes or kind in operators.NO_INPUT_IS_DATA:
            return inputs
        jumps = OpClass.JUMP in operation.classes
        data = range(len(inputs)) if jumps or kind in operators.ALL_INPUTS_ARE_DATA else [0]
        for position in data:
            if _is_float(value := inputs[position]):
                size = (
                    np.where(is_round_number(value, operation.dtype), 0, value) if jumps else value
                )
                inputs[position] = self._disturbed(value, size, operation.deviation)
        return inputs

    def result(self, operation: Operation, value: Array, dtype: DType) -> Array:
        classes, size = operation.classes, value
        if classes & (OpClass.ROUNDED_ONCE | OpClass.JUMP):
            # f64's own rounding cannot be seen from f64, so there only short values count as exact.
            holder = np.float32 if dtype == np.float64 else dtype
            size = np.where(value.astype(holder) == value, 0, value)
        elif OpClass.ABSOLUTE_ERROR in classes:
            size = np.maximum(np.abs(value), 1)
        elif OpClass.MIXING in classes and value.size:
            largest = np.abs(value[np.isfinite(value)]).max(initial=0)
            coordinates = relative_deviation(min(dtype, _F32, key=epsilon)) * max(value.shape)
            value = self._disturbed(value, np.asarray(largest), coordinates)
        return self._disturbed(value, size, operation.deviation)

    def _disturbed(self, value: Array, size: Array, deviation: float) -> Array:
        noise = self._random.standard_normal(value.shape, np.float32)
        moved = value + size * (self._scale * deviation) * noise
        return np.where(np.isfinite(value), moved, value)


def _summed_in_order(operation: Operation, value: Array, dtype: DType) -> Array:
    if operation.is_plain_sum:
        total = sum_in_order(operation.node, operation.inputs, dtype)
        if total is not None:
            return total.reshape(value.shape)
    floats = list(filter(_is_float, operation.inputs))
    return value * (1 + likely_drift(floats, operation.terms, dtype)) if floats else value


def _is_float(value: object) -> TypeGuard[Array]:
    return isinstance(value, np.ndarray) and value.dtype == np.float64
