"""TIR's operations on scalars. Integers and booleans are Python's, and floats are numpy's."""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from .memory import Unknown

Operation = Callable[..., Any]
# Narrower integers wrap. For the others, TVM tells LLVM that they never overflow.
_LEAST_BITS_WITHOUT_WRAPPING = 32


def ordered(*values: Any) -> None:
    if any(value != value for value in values):
        raise Unknown("TVM does not define this operation on a NaN")


def _of_ordered(operation: Operation) -> Operation:
    def checked(*values: Any) -> Any:
        ordered(*values)
        return operation(*values)

    return checked


def _truncated(a: int, b: int) -> int:
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


def _round(x: Any) -> Any:
    if np.any(np.abs(x - np.trunc(x)) == 0.5):
        raise Unknown("releases differ in how they round a half")
    return np.rint(x)


COMPARISONS: dict[str, Operation] = {
    "EQ": operator.eq,
    "NE": _of_ordered(operator.ne),
    "LT": operator.lt,
    "LE": operator.le,
    "GT": operator.gt,
    "GE": operator.ge,
}
_SHARED: dict[str, Operation] = {
    "Add": operator.add,
    "Sub": operator.sub,
    "Mul": operator.mul,
    "Min": _of_ordered(min),
    "Max": _of_ordered(max),
}
_ON_INTEGERS: dict[str, Operation] = {
    **_SHARED,
    "Div": _truncated,
    "Mod": lambda a, b: a - b * _truncated(a, b),
    "FloorDiv": operator.floordiv,
    "FloorMod": operator.mod,
}
_ON_BITS: dict[str, Operation] = {
    "bitwise_and": operator.and_,
    "bitwise_or": operator.or_,
    "bitwise_xor": operator.xor,
    "bitwise_not": operator.invert,
    "shift_left": operator.lshift,
    "shift_right": operator.rshift,
}
_AS_IN_NUMPY = "exp exp2 log log2 log10 log1p sqrt floor ceil trunc fabs sin cos tan sinh cosh tanh"
# By the name that both TIR and Relax give them. They take float64.
FUNCTIONS: dict[str, Operation] = {
    **{name: getattr(np, name) for name in _AS_IN_NUMPY.split()},
    **{f"a{n}": getattr(np, f"arc{n}") for n in ("sin", "cos", "tan", "sinh", "cosh", "tanh")},
    "erf": np.vectorize(math.erf, otypes=[float]),
    "nearbyint": np.rint,
    "round": _round,
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
}
_ON_FLOATS: dict[str, Operation] = {
    **_SHARED,
    **FUNCTIONS,
    "Div": operator.truediv,
    "pow": np.power,
    "Mod": np.fmod,
    "fmod": np.fmod,
    "fma": lambda a, b, c: a * b + c,
    "fmuladd": lambda a, b, c: a * b + c,
}


def operation(name: str, dtype: Any) -> Operation:
    """The operation of this name, whose operands and result have this type."""
    if dtype.kind not in "biu":
        compute = _named(_ON_FLOATS, name)
        return lambda *values: _narrowed(compute(*map(np.float64, values)), dtype)
    if name in _ON_BITS:
        return _on_bits(name, dtype)
    compute, may_wrap = _named(_ON_INTEGERS, name), name in _SHARED and wraps(dtype)
    low, high = _range(dtype)

    def checked(a: int, b: int) -> int:
        if name not in _SHARED and (b == 0 or (a, b) == (low, -1)):
            raise Unknown("an integer is divided by zero, or its quotient overflows")
        if low <= (result := int(compute(a, b))) <= high:
            return result
        if not may_wrap:
            raise Unknown(f"a value of {dtype} overflows")
        return wrapped(result, dtype)

    return checked


def cast(value: Any, dtype: Any) -> Any:
    if dtype.kind not in "biu":
        return _narrowed(np.float64(value), dtype)
    ordered(value)
    if dtype.kind == "b":
        return int(value != 0)
    if isinstance(value, int):
        return wrapped(value, dtype)
    low, high = _range(dtype)
    if not low - 1 < float(value) < high + 1:
        raise Unknown(f"a float is beyond the range of {dtype}")
    return int(float(value))


def reinterpret(value: Any, source: Any, dtype: Any) -> Any:
    result = np.array(value, source).view(dtype)[()]
    return int(result) if dtype.kind in "biu" else result


def wrapped(value: int, dtype: Any) -> int:
    low, high = _range(dtype)
    return (value - low) % (high - low + 1) + low


def _on_bits(name: str, dtype: Any) -> Operation:
    def compute(*values: int) -> int:
        if name.startswith("shift") and not 0 <= values[1] < 8 * dtype.itemsize:
            raise Unknown("a shift is as wide as its type")
        return wrapped(_ON_BITS[name](*values), dtype)

    return compute


def _narrowed(value: Any, dtype: Any) -> Any:
    result = dtype.type(float(value))
    if dtype.itemsize == 1 and not np.isfinite(float(result)):
        raise Unknown(f"a value is beyond the range of {dtype}")
    return result


def _named(operations: dict[str, Operation], name: str) -> Operation:
    if name not in operations:
        raise Unknown(f"it has no rule for {name}")
    return operations[name]


def wraps(dtype: Any) -> bool:
    return bool(dtype.kind != "b" and 8 * dtype.itemsize < _LEAST_BITS_WITHOUT_WRAPPING)


def _range(dtype: Any) -> tuple[int, int]:
    if dtype.kind == "b":
        return 0, 1
    bits = 8 * dtype.itemsize
    return (0, 2**bits - 1) if dtype.kind == "u" else (-(2 ** (bits - 1)), 2 ** (bits - 1) - 1)
