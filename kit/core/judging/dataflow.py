"""What one output's computation can do to its accuracy, read from the ops that feed it.

This serves formats that the kit cannot evaluate itself. Ops are classed by the words in their
names, which MLIR's dialects and Relax largely share. An op with no known word is taken to round.
"""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from kit.core.values.arrays import Arrays, DType, dtype_named, is_inexact, narrowest


def _words(*groups: str) -> re.Pattern[str]:
    """Matches an op's name, without its dialect, that starts with one of these words."""
    return re.compile(rf"(?:{'|'.join(' '.join(groups).split())})(?![a-z])")


_EXACT = _words(
    "constant const literal vtensor empty fill full zeros ones splat iota yield return call",
    "func global dim size shape generic map reduce(?!_(?:sum|prod)) region while if for case",
    "condition tuple get_tuple_element list listconstruct extract insert from_elements generate",
    "reshape view flatten squeeze unsqueeze expand collapse broadcast transpose permute t tile",
    "repeat slice strided_slice dynamic split concat concatenate cat stack pad reverse flip copy",
    "clone contiguous identity gather take index embedding pack unpack sort topk triu tril",
    "select where masked_fill max min maximumf? minimumf? maxnumf minnumf amax amin clamp clip",
    "relu absf? negf? negate negative sign copysign extf bitcast match_cast",
    "floor ceil round roundeven to_builtin_tensor from_builtin_tensor",
)
_SUMS = re.compile(
    r"sum|mean|avg|average|var|std|matmul|matvec|vecmat|mmt4d|contract|\bb?mm\b|addmm|dot|conv(?!e)"
    r"|linear|einsum|norm|softmax|attention|scan|cum|fft|prod|call_tir"
)
# PyTorch and its MLIR lowering both keep these sums in f32, so a narrower result is rounded once.
_SUMS_IN_F32 = re.compile(r"torch\.aten\._?(?:b?mm|addmm|matmul|linear|conv)")
_F32_BYTES = 4
# Their error is small beside 1 and not beside the result, which may be far smaller.
_ABSOLUTE_ERROR = _words(
    "erfc? tanh? sinh? cos sine cosine asinh? acosh? atanh? sigmoid logistic gelu silu mish",
    "softplus elu selu celu log log2 log10 log1p expm1 exponential_minus_one log_plus_one",
    "_?log_softmax hardsigmoid hardswish",
)
_JUMPS = _words(
    "floor ceil round roundeven trunc fptosi fptoui cmpf compare equal not_equal less greater",
    "eq ne lt le gt ge argmax argmin sort argsort topk sign remf remainder fmod mod quantize",
)
_ADDS = _words("addf? subf? subtract rsub")
_CONVERTS = _words("convert cast astype to _to_copy fptosi fptoui")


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
    def of(cls, inputs: Sequence[int], ops: Sequence[dict[str, Any]], dynamic: int) -> "Dataflow":
        """Return the dataflow that a worker's ops describe. `dynamic` stands for an unknown size.

        Each op has a `name`, `operands` and `results` as (element type, shape) pairs, and `reduces`
        if it holds a loop or a region that may accumulate.
        """
        rounded_to: list[DType] = []
        terms, names, converts_to_integer = 1, [], False
        for op in ops:
            name = re.sub(r"^(?:torch\.)?(?:\w+\.)(?:nn\.)?", "", op["name"]).lower()
            reads, writes = _floats(op["operands"]), _floats(op["results"])
            if not reads and not writes:
                continue
            names.append(name)
            is_conversion = bool(_CONVERTS.match(name))
            converts_to_integer |= is_conversion and not writes
            widens = is_conversion and bool(reads) and narrowest(*reads, *writes) == reads[0]
            if writes and not widens and not _EXACT.match(name):
                rounded_to += writes[:1]
            if writes and (op["reduces"] or _SUMS.search(name)):
                is_narrow = writes[0].itemsize < _F32_BYTES
                if not (is_narrow and _SUMS_IN_F32.match(op["name"])):
                    terms = max(terms, _longest_sum(op, dynamic))
        return cls(
            tuple(inputs),
            narrowest(*rounded_to),
            len(rounded_to),
            terms if rounded_to else 1,
            len(rounded_to) > 1 and any(map(_ADDS.match, names)),
            any(map(_ABSOLUTE_ERROR.match, names)),
            converts_to_integer or any(map(_JUMPS.match, names)),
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
