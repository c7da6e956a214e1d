"""Which extreme inputs leave a program with one right result, judged by the names of its ops.

A compiler may approximate a function, and may reorder a sum, a pooling or a sort. That is harmless
on ordinary values, and changes the result on huge or non-finite ones.
"""

import re
from collections.abc import Collection

from kit.core.values.generate import Extreme


def _names(*groups: str) -> frozenset[str]:
    return frozenset(" ".join(groups).split())


_EXACT = _names(
    "constant const constantofshape identity empty fill generic map index dim shape size iota",
    "reshape view flatten squeeze unsqueeze expand expanddims expandshape collapseshape tile",
    "broadcast broadcastto broadcastindim transpose permute permutedims reverse flip pad trilu",
    "concat concatenate split slice stridedslice extract extractslice insert insertslice gather",
    "where select cmp compare equal notequal less lessorequal greater greaterorequal",
    "not and or xor bitwiseand bitwiseor bitwisexor bitwisenot isinf isnan isfinite",
    "add sub subtract mul multiply div divide neg negate negative abs sign reciprocal sqrt",
    "min max minimum maximum clip clamp relu floor ceil round cast convert astype ext trunc",
)
_EXACT_ON_INTEGERS = _names(
    "reduce reducesum reduceprod reducemax reducemin sum cumsum matmul dot dotgeneral maxpool",
    "argmax argmin mod rem remainder floordivide floormod bitshift shl shr",
)
_FUNCTIONS = _names("exp exponential log tanh sigmoid logistic atan2")
# Unlike `minimum`, `maximum` and `clamp`, these are specified with no word on a NaN.
_SILENT_ON_NAN = _names("min max clip")
_SUITED_OPS = {
    Extreme.INTEGERS: _EXACT | _EXACT_ON_INTEGERS,
    Extreme.FLOATS: _EXACT,
    Extreme.NON_FINITE: (_EXACT | _FUNCTIONS) - _SILENT_ON_NAN,
}
_TYPE_SUFFIX = re.compile(r"(?:f|[su]?i)$")  # as in addf and divsi
_WAIVES_IEEE = re.compile(r"fast.?(?:math|min)|nnan|ninf", re.I)
_BOUNDS_SIZES = re.compile(r"assume|symbolic_int|(?:upper|lower)_bound")


def suited_extremes(op_names: Collection[str], text: str) -> set[Extreme]:
    """Return the extremes to try. `text` is the program's, with the compiler's flags."""
    suited = {kind for kind, ops in _SUITED_OPS.items() if op_names and _are_among(op_names, ops)}
    if _WAIVES_IEEE.search(text):
        suited -= {Extreme.FLOATS, Extreme.NON_FINITE}
    if not _BOUNDS_SIZES.search(text):
        suited.add(Extreme.SIZES)
    return suited


def _are_among(op_names: Collection[str], known: frozenset[str]) -> bool:
    words = (name.rpartition(".")[2].replace("_", "").lower() for name in op_names)
    return all(word in known or _TYPE_SUFFIX.sub("", word) in known for word in words)
