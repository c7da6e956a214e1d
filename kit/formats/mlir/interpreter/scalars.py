"""The arith, math and affine ops. They work on whole arrays as they do on one number."""

import math
import operator
import re
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from kit.core.errors import Unsupported
from kit.core.values.arrays import Array, is_inexact
from kit.formats.mlir.interpreter.attributes import affine_maps, constant
from kit.formats.mlir.interpreter.machine import Machine, Op, Rule

_ORDERS = (operator.lt, operator.le, operator.gt, operator.ge)
# In the order of arith's predicates, from `oeq` to `one`.
_FLOAT_TESTS = (operator.eq, operator.gt, operator.ge, operator.lt, operator.le, operator.ne)
_FIRST_UNSIGNED_TEST = 6
_NEVER, _ORDERED, _UNORDERED, _ALWAYS = 0, 7, 14, 15
_KNOWN_ATTRIBUTES = {"value", "predicate", "map", "fastmath", "overflowFlags", "isExact", "nonNeg"}
_WRAPPING: dict[str, Callable[..., Any]] = {"addi": operator.add, "subi": operator.sub}
_WRAPPING |= {"muli": operator.mul, "shli": lambda a, b: a << (b % 64), "trunci": lambda a: a}
_DIVISIONS = ("divsi", "remsi", "floordivsi", "ceildivsi", "divui", "remui", "ceildivui")


def signed(value: Any) -> Array:
    """Return the bits as a signed integer; a single bit is 0 or -1."""
    array = np.asarray(value)
    return -array.astype(np.int8) if array.dtype == np.bool_ else array.astype(f"i{array.itemsize}")


def unsigned(value: Any) -> Array:
    array = np.asarray(value)
    return array.astype(f"u{array.itemsize}")


def quotient_to_zero(a: Array, b: Array) -> Any:
    return (a - np.fmod(a, b)) // b


def round_away_from_zero(x: Array) -> Any:
    whole = np.trunc(x)
    return np.where(np.abs(x - whole) >= 0.5, whole + np.sign(x), whole)


def _extreme(function: Callable[..., Any], of_signs: Callable[..., Any]) -> Callable[..., Any]:
    """Return a minimum or maximum that puts -0 below +0, which numpy does not."""

    def choose(a: Array, b: Array) -> Any:
        if not is_inexact(a.dtype) or a.dtype.kind == "c":
            return function(a, b)
        zero = np.where(of_signs(np.signbit(a), np.signbit(b)), -0.0, 0.0)
        return np.where((a == 0) & (b == 0), zero, function(a, b))

    return choose


maximum, minimum = _extreme(np.maximum, np.logical_and), _extreme(np.minimum, np.logical_or)


def applying(function: Callable[..., Any], read: Callable[[Any], Any] = np.asarray) -> Rule:
    """The rule that gives the function's result the op's own element type."""

    def rule(machine: Machine, op: Op, *operands: Any) -> Array:
        result = np.asarray(function(*map(read, operands)))
        if op.dtype == np.bool_ and result.dtype.kind in "iu":
            result = result & 1
        return result.astype(op.dtype)

    return rule


def _compare_integers(machine: Machine, op: Op, a: Any, b: Any) -> Any:
    predicate = op.integer("predicate")
    read = unsigned if predicate >= _FIRST_UNSIGNED_TEST else signed
    return (operator.eq, operator.ne, *_ORDERS, *_ORDERS)[predicate](read(a), read(b))


def _compare_floats(machine: Machine, op: Op, a: Any, b: Any) -> Any:
    predicate, has_nan = op.integer("predicate"), np.isnan(a) | np.isnan(b)
    if 0 < predicate < _ORDERED:
        return _FLOAT_TESTS[predicate - 1](a, b) & ~has_nan
    if _ORDERED < predicate < _UNORDERED:
        return _FLOAT_TESTS[predicate - _ORDERED - 1](a, b) | has_nan
    return {
        _NEVER: has_nan & False,
        _ORDERED: ~has_nan,
        _UNORDERED: has_nan,
        _ALWAYS: has_nan | True,
    }[predicate]


def _affine(choose: Callable[..., Any]) -> Rule:
    def rule(machine: Machine, op: Op, *operands: Any) -> Array:
        results = affine_maps(op.attributes["map"])[0](*operands)
        return np.asarray(choose(np.broadcast_arrays(*results), axis=0))

    return rule


def _ceiling(a: Array, b: Array) -> Any:
    return a // b + (a % b != 0)


def _checked(rule: Rule) -> Rule:
    """The rule, with the results that are poison left open, and unknown attributes refused."""

    def checked(machine: Machine, op: Op, *operands: Any) -> Any:
        for name in op.attributes.keys() - _KNOWN_ATTRIBUTES:
            if "." not in name:  # another dialect's attribute does not change what the op means
                raise Unsupported(f"the interpreter does not know the {name} of {op.name}")
        result = np.asarray(rule(machine, op, *operands))
        kind, values = op.name.partition(".")[2], list(map(np.asarray, operands))
        if kind in _DIVISIONS and np.any(_traps(kind, *values)):
            machine.may_trap = f"{op.name} divides by zero, or overflows"
            return machine.anything(result, _traps(kind, *values), machine.may_trap)
        for where, what in _poison(op, kind, values, result):
            result = machine.anything(result, where, f"{op.name} {what}, which is not defined")
        if kind in ("maxnumf", "minnumf"):
            is_open = np.signbit(values[0]) != np.signbit(values[1])
            is_open = is_open & (values[0] == values[1])
        else:
            is_open = is_inexact(result.dtype) and _has_flag(op, "nsz")
        return machine.either_zero(result, is_open, f"{op.name} may give a zero either sign")

    return checked


def _traps(kind: str, a: Array, b: Array) -> Any:
    if kind.endswith("ui"):
        return b == 0
    least = -(2 ** (_width(a) - 1))
    return (b == 0) | ((signed(a) == least) & (signed(b) == -1))


def _poison(op: Op, kind: str, values: list[Array], result: Array) -> Iterator[tuple[Any, str]]:
    """Yield where the result is poison, and why."""
    if kind in ("shli", "shrsi", "shrui"):
        yield unsigned(values[1]) >= _width(result), "shifts by the whole width or more"
    if kind in ("fptosi", "fptoui"):
        whole, span = np.trunc(values[0].astype(np.float64)), 2.0 ** _width(result)
        least = -span / 2 if kind == "fptosi" else 0
        yield ~((whole >= least) & (whole < least + span)), "converts a NaN or a float out of range"
    if kind == "atan2":  # MLIR's folder gives NaN there, and the C library does not
        yield (values[0] == 0) & (values[1] == 0), "is given two zeros"
    for flag, read in (("nsw", signed), ("nuw", unsigned)):
        if flag in op.attributes.get("overflowFlags", ""):
            true = _WRAPPING[kind](*(read(each).astype(object) for each in values))
            yield np.asarray(true != read(result).astype(object), bool), f"overflows despite {flag}"
    if "isExact" in op.attributes:
        read = unsigned if kind.endswith("ui") else signed
        a, b = map(read, values)
        yield (a % b != 0 if "div" in kind else read(result) << b != a), "is not exact, as declared"
    if "nonNeg" in op.attributes:
        yield signed(values[0]) < 0, "is given a negative number despite nneg"
    for flag, test in (("nnan", np.isnan), ("ninf", np.isinf)):
        for each in (*values, result) if _has_flag(op, flag) else ():
            if is_inexact(each.dtype):
                yield test(each), f"meets what its fastmath flag {flag} rules out"


def _has_flag(op: Op, flag: str) -> bool:
    return bool(re.search(rf"\b(?:fast|{flag})\b", op.attributes.get("fastmath", "")))


def _width(value: Array) -> int:
    return 1 if value.dtype == np.bool_ else 8 * value.itemsize


def _unchanged(value: Array) -> Array:
    return value


_PLAIN: dict[str, Callable[..., Any]] = {
    **{"addf": np.add, "subf": np.subtract, "mulf": np.multiply, "divf": np.divide},
    **{"remf": np.fmod, "negf": np.negative, "maximumf": maximum, "minimumf": minimum},
    **{"maxnumf": np.fmax, "minnumf": np.fmin, "select": np.where},
    **{"andi": np.bitwise_and, "ori": np.bitwise_or, "xori": np.bitwise_xor},
    **dict.fromkeys(("extf", "truncf", "trunci"), _unchanged),
    "fptosi": lambda x: x.astype(np.float64).astype(np.int64),
    "fptoui": lambda x: x.astype(np.float64).astype(np.uint64),
}
_SIGNED: dict[str, Callable[..., Any]] = {
    **{"addi": np.add, "subi": np.subtract, "muli": np.multiply, "divsi": quotient_to_zero},
    **{"remsi": np.fmod, "floordivsi": np.floor_divide, "ceildivsi": _ceiling},
    **{"maxsi": np.maximum, "minsi": np.minimum, "shli": np.left_shift, "shrsi": np.right_shift},
    **dict.fromkeys(("extsi", "sitofp", "index_cast"), _unchanged),
}
_UNSIGNED: dict[str, Callable[..., Any]] = {
    **{"divui": np.floor_divide, "remui": np.mod, "shrui": np.right_shift, "ceildivui": _ceiling},
    **{"maxui": np.maximum, "minui": np.minimum},
    **dict.fromkeys(("extui", "uitofp", "index_castui"), _unchanged),
}
_MATH: dict[str, Callable[..., Any]] = {
    **{name: getattr(np, name) for name in ("exp", "exp2", "expm1", "log", "log2", "log10")},
    **{name: getattr(np, name) for name in ("log1p", "sqrt", "cbrt", "floor", "ceil", "trunc")},
    **{name: getattr(np, name) for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")},
    **{f"a{name}": getattr(np, f"arc{name}") for name in ("sin", "cos", "tan", "tan2")},
    **{f"a{name}": getattr(np, f"arc{name}") for name in ("sinh", "cosh", "tanh")},
    **{"absf": np.abs, "absi": np.abs, "copysign": np.copysign, "roundeven": np.rint},
    **{"powf": np.power, "fpowi": np.power, "round": round_away_from_zero},
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "fma": lambda a, b, c: a.astype(float) * b + c,
    "erf": np.vectorize(math.erf, otypes=[float]),
}

_RULES: dict[str, Rule] = {
    **{f"arith.{name}": applying(function) for name, function in _PLAIN.items()},
    **{f"arith.{name}": applying(function, signed) for name, function in _SIGNED.items()},
    **{f"arith.{name}": applying(function, unsigned) for name, function in _UNSIGNED.items()},
    **{f"math.{name}": applying(function) for name, function in _MATH.items()},
    "arith.constant": lambda machine, op: constant(op.attributes["value"], machine.source),
    "arith.bitcast": lambda machine, op, value: np.array(value).view(op.dtype),
    "arith.cmpi": _compare_integers,
    "arith.cmpf": _compare_floats,
    "affine.apply": _affine(np.max),
    "affine.max": _affine(np.max),
    "affine.min": _affine(np.min),
}
RULES: dict[str, Rule] = {name: _checked(rule) for name, rule in _RULES.items()}
