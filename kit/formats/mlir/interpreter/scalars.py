"""The arith, math and affine ops. They work on whole arrays as they do on one number."""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from kit.core.values.arrays import Array
from kit.formats.mlir.interpreter.attributes import affine_maps, constant
from kit.formats.mlir.interpreter.machine import Machine, Op, Rule

_ORDERS = (operator.lt, operator.le, operator.gt, operator.ge)
# In the order of arith's predicates, from `oeq` to `one`.
_FLOAT_TESTS = (operator.eq, operator.gt, operator.ge, operator.lt, operator.le, operator.ne)
_FIRST_UNSIGNED_TEST = 6
_ORDERED, _UNORDERED = 7, 14


def signed(value: Any) -> Array:
    """As a signed integer, of which one bit is 0 or -1."""
    array = np.asarray(value)
    return -array.astype(np.int8) if array.dtype == np.bool_ else array.astype(f"i{array.itemsize}")


def unsigned(value: Any) -> Array:
    array = np.asarray(value)
    return array.astype(f"u{array.itemsize}")


def quotient_to_zero(a: Array, b: Array) -> Any:
    return (a - np.fmod(a, b)) // b


def round_away_from_zero(x: Array) -> Any:
    whole = np.trunc(x)
    return whole + np.where(np.abs(x - whole) >= 0.5, np.sign(x), 0)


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
    return {_ORDERED: ~has_nan, _UNORDERED: has_nan}[predicate]


def _affine(choose: Callable[..., Any]) -> Rule:
    def rule(machine: Machine, op: Op, *operands: Any) -> Array:
        results = affine_maps(op.attributes["map"])[0](*operands)
        return np.asarray(choose(np.broadcast_arrays(*results), axis=0))

    return rule


def _unchanged(value: Array) -> Array:
    return value


_PLAIN: dict[str, Callable[..., Any]] = {
    **{"addf": np.add, "subf": np.subtract, "mulf": np.multiply, "divf": np.divide},
    **{"remf": np.fmod, "negf": np.negative, "maximumf": np.maximum, "minimumf": np.minimum},
    **{"maxnumf": np.fmax, "minnumf": np.fmin, "select": np.where},
    **{"andi": np.bitwise_and, "ori": np.bitwise_or, "xori": np.bitwise_xor},
    **dict.fromkeys(("extf", "truncf", "trunci"), _unchanged),
    **dict.fromkeys(("fptosi", "fptoui"), np.trunc),
}
_SIGNED: dict[str, Callable[..., Any]] = {
    **{"addi": np.add, "subi": np.subtract, "muli": np.multiply, "divsi": quotient_to_zero},
    **{"remsi": np.fmod, "floordivsi": np.floor_divide, "ceildivsi": lambda a, b: -(-a // b)},
    **{"maxsi": np.maximum, "minsi": np.minimum, "shli": np.left_shift, "shrsi": np.right_shift},
    **dict.fromkeys(("extsi", "sitofp", "index_cast"), _unchanged),
}
_UNSIGNED: dict[str, Callable[..., Any]] = {
    **{"divui": np.floor_divide, "remui": np.mod, "shrui": np.right_shift},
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

RULES: dict[str, Rule] = {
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
