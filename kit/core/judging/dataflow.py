"""What one output's computation can do to its accuracy, read from the ops that feed it.

This serves formats that the kit cannot evaluate itself.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from kit.core.judging.op_classes import OpClass
from kit.core.values.arrays import Arrays, DType, dtype_named, is_inexact, narrowest

_F32_BYTES = 4


@dataclass(frozen=True)
class Dataflow:
    inputs: tuple[int, ...]  # the positions of the inputs that it depends on
    precision: DType | None = None  # the narrowest float that an op rounds to; None if none does
    roundings: int = 0  # how many ops round
    terms: int = 1  # at least the length of the longest sum
    cancels: bool = False  # it adds or subtracts values that have been rounded
    has_absolute_error: bool = False
    jumps: bool = False  # it has a threshold, such as a comparison or a floor
    converts_to_integer: bool = False

    @classmethod
    def of(
        cls,
        inputs: Sequence[int],
        ops: Sequence[dict[str, Any]],
        dynamic: int,
        classes_of: Callable[[str], OpClass],
    ) -> "Dataflow":
        """Return the dataflow that a worker's ops describe. `dynamic` stands for an unknown size.

        Each op has a `name`, `operands` and `results` as (element type, shape) pairs, and `reduces`
        if it holds a loop or a region that may accumulate.
        """
        rounded_to: list[DType] = []
        terms, seen, converts_to_integer = 1, OpClass(0), False
        for op in ops:
            reads, writes = _floats(op["operands"]), _floats(op["results"])
            if not reads and not writes:
                continue
            seen |= (classes := classes_of(op["name"]))
            is_conversion = OpClass.CONVERTING in classes
            converts_to_integer |= is_conversion and not writes
            widens = is_conversion and bool(reads) and narrowest(*reads, *writes) == reads[0]
            if writes and not widens and OpClass.EXACT not in classes:
                rounded_to += writes[:1]
            if writes and (op["reduces"] or OpClass.SUM in classes):
                is_narrow = writes[0].itemsize < _F32_BYTES
                if not (is_narrow and OpClass.SUM_IN_F32 in classes):
                    terms = max(terms, _longest_sum(op, dynamic))
        return cls(
            tuple(inputs),
            narrowest(*rounded_to),
            len(rounded_to),
            terms if rounded_to else 1,
            len(rounded_to) > 1 and OpClass.CANCELLING in seen,
            OpClass.ABSOLUTE_ERROR in seen,
            converts_to_integer or OpClass.JUMP in seen,
            converts_to_integer,
        )

    @classmethod
    def assumed(cls, inputs: Arrays, dtype: DType) -> "Dataflow":
        """Return a cautious dataflow for an output of a program whose ops cannot be read."""
        precision = narrowest(dtype) or narrowest(*(array.dtype for array in inputs))
        terms = max((array.size for array in inputs), default=1)
        return cls(tuple(range(len(inputs))), precision, 2, terms, cancels=True, jumps=True)


def _floats(values: Sequence[Sequence[Any]]) -> list[DType]:
    dtypes = (dtype_named(element) for element, _ in values)
    return [dtype for dtype in dtypes if dtype is not None and is_inexact(dtype)]


def _longest_sum(op: dict[str, Any], dynamic: int) -> int:
    """An upper bound: the longest axis of an operand, or its elements for each of the result's."""

    def sizes(shape: Sequence[int | str] | None) -> list[int]:
        return [size if isinstance(size, int) else dynamic for size in shape or ()]

    produced = max([1, *(math.prod(sizes(shape)) for _, shape in op["results"])])
    operands = [sizes(shape) for _, shape in op["operands"]]
    bounds = [math.prod(shape) // produced for shape in operands]
    bounds += [size for shape in operands for size in shape]
    if "conv" in op["name"] and len(operands) > 1 and operands[1]:
        bounds.append(math.prod(operands[1]) // max(1, min(operands[1][0], operands[1][-1])))
    return max([1, *bounds])
