"""The StableHLO ops that work on each element alone, and the results that they leave open."""

import math
import operator
import re
from collections.abc import Callable
from typing import Any

import ml_dtypes
import numpy as np

from kit.core.values.arrays import Array, is_inexact
from kit.formats.mlir.interpreter.machine import Machine, Op, Rule
from kit.formats.mlir.interpreter.scalars import (
    applying,
    maximum,
    minimum,
    quotient_to_zero,
    round_away_from_zero,
    signed,
    unsigned,
)


def in_total_order(value: Array) -> Array:
    """Integers that sort as these floats do, from -NaN through -0 and +0 to +NaN."""
    bits = np.array(value).view(f"i{value.itemsize}")
    return np.where(bits < 0, bits ^ np.iinfo(bits.dtype).max, bits)


def widened(value: Any) -> Array:
    """Floats at double precision, so that a result is rounded only once."""
    array = np.asarray(value)
    if not is_inexact(array.dtype):
        return array
    return array.astype(np.complex128 if array.dtype.kind == "c" else np.float64, copy=False)


def unless_overflowed(machine: Machine, wrapped: Array, true: Array) -> Array:
    """Leave open the integers that wrapped around. `true` is the same result, worked out in f64."""
    # f64 is too coarse for the edges of 64 bits, but what wrapped is a whole range away.
    overflows = ~(np.abs(true - wrapped) < 2.0 ** (8 * wrapped.itemsize - 1))
    why = "an integer overflows, which StableHLO leaves to the implementation"
    return machine.anything(wrapped, overflows, why)


def _compare(machine: Machine, op: Op, a: Array, b: Array) -> Any:
    [direction] = re.findall(r"\b(?:EQ|NE|[GL][ET])\b", op.attributes["comparison_direction"])
    if "TOTALORDER" in op.attributes.get("compare_type", "") and is_inexact(a.dtype):
        a, b = in_total_order(a), in_total_order(b)
    return getattr(operator, direction.lower())(a, b)


def _convert(machine: Machine, op: Op, value: Array) -> Array:
    value = np.asarray(value.real if value.dtype.kind == "c" != op.dtype.kind else value)
    if op.dtype.kind not in "iu" or not is_inexact(value.dtype):
        is_direct = op.dtype.kind in "iub" or value.dtype.kind in "iu"
        result = (value if is_direct else widened(value)).astype(op.dtype)
        if op.dtype.kind not in "iu":
            return result
        why = "an integer is converted to a type that cannot hold it, which is not defined"
        return machine.anything(result, result != value, why)
    whole, limits = np.trunc(widened(value)), np.iinfo(op.dtype)
    too_high, too_low = whole >= float(limits.max + 1), whole < limits.min
    unfit = too_high | too_low | np.isnan(whole)
    result = np.where(unfit, 0, whole).astype(op.dtype)
    result[too_high], result[too_low] = limits.max, limits.min
    why = "a NaN or a float out of range is converted to an integer, which is not defined"
    return machine.anything(result, unfit, why)


def _bitcast(machine: Machine, op: Op, value: Array) -> Array:
    result = np.array(value).reshape(-1).view(op.dtype)
    if result.size != value.size:
        return result.reshape(op.shape)
    is_nan = is_inexact(value.dtype) and np.isnan(value)
    why = "the bits of a NaN are read, which each machine sets in its own way"
    return machine.anything(result.reshape(value.shape), is_nan, why)


def _dividing(of_floats: Callable[..., Any], is_quotient: bool) -> Rule:
    def rule(machine: Machine, op: Op, a: Array, b: Array) -> Any:
        if op.dtype.kind not in "iu":
            return _arithmetic(of_floats)(machine, op, a, b)
        overflows = (a == np.iinfo(op.dtype).min) & (b == -1) if op.dtype.kind == "i" else False
        divisor = np.where((b == 0) | overflows, 1, b)
        result = quotient_to_zero(a, divisor) if is_quotient else np.fmod(a, divisor)
        result = np.where(b == 0, ~np.zeros_like(a) if is_quotient else a, result)
        why = "an integer division is by zero or overflows, which is implementation-defined"
        if np.any((b == 0) | overflows):
            machine.may_trap = why
        return machine.anything(result, (b == 0) | overflows, why)

    return rule


def _shifting(function: Callable[..., Any], read: Callable[[Any], Array]) -> Rule:
    def rule(machine: Machine, op: Op, value: Array, count: Array) -> Array:
        too_far = unsigned(count) >= 8 * value.itemsize
        result = np.asarray(function(read(value), read(count))).astype(op.dtype)
        return machine.anything(result, too_far, "a shift is by more bits than its type has")

    return rule


def _power(machine: Machine, op: Op, base: Array, exponent: Array) -> Any:
    if op.dtype.kind == "c":
        logarithm = (widened(exponent) * np.log(widened(base))).astype(op.dtype)
        result = _arithmetic(np.power)(machine, op, base, exponent)
        why = "the logarithm of a complex power overflows"
        return machine.anything(result, ~np.isfinite(logarithm) & (base != 0), why)
    if op.dtype.kind not in "iu":
        return _arithmetic(np.power)(machine, op, base, exponent)
    # With a negative exponent, only 1 and -1 do not fall to zero.
    result = np.power(base, np.where(exponent < 0, exponent & 1, exponent))
    result = np.where((exponent < 0) & (np.abs(base) != 1), 0, result)
    true = np.abs(base.astype(np.float64)) ** np.maximum(exponent, 0)
    result = unless_overflowed(machine, result, np.where((base < 0) & (exponent & 1), -true, true))
    return machine.anything(result, (exponent < 0) & (base == 0), "zero has a negative exponent")


def _reduce_precision(machine: Machine, op: Op, value: Array) -> Array:
    exponent_bits, mantissa_bits = op.integer("exponent_bits"), op.integer("mantissa_bits")
    wide, limits = widened(value), ml_dtypes.finfo(value.dtype)
    # A subnormal number loses the same bits of its mantissa as the least normal one.
    last_place = np.maximum(np.frexp(wide)[1] - 1, limits.minexp) - mantissa_bits
    steps = np.ldexp(wide, -last_place)

    def from_steps(whole: Array) -> Array:
        result = np.ldexp(whole, last_place)
        if exponent_bits < limits.nexp:
            bias, size = 2 ** (exponent_bits - 1) - 1, np.abs(result)
            result = np.where(size >= 2.0 ** (bias + 1), np.copysign(np.inf, result), result)
            result = np.where(size < 2.0 ** (1 - bias), 0 * result, result)
        return np.asarray(result).astype(op.dtype)

    if mantissa_bits:
        return from_steps(np.rint(steps))
    lower = np.where(np.abs(steps) == 1.5, np.trunc(steps), np.rint(steps))
    why = "a tie is rounded to no bits of mantissa, so that neither neighbour is even"
    return machine.either(from_steps(np.rint(steps)), from_steps(lower), why)


def _leading_zeros(value: Array) -> Any:
    bits = unsigned(value)
    for shift in (1, 2, 4, 8, 16, 32):
        bits = bits | (bits >> shift)
    return np.bitwise_count(~bits)


def _complex(real: Array, imaginary: Array) -> Array:
    """Join two parts without multiplying by `1j`, which would turn an infinity into NaN."""
    return np.stack(np.broadcast_arrays(real, imaginary), -1).view(np.complex128)[..., 0]


def _arithmetic(function: Callable[..., Any]) -> Rule:
    def rule(machine: Machine, op: Op, *operands: Array) -> Any:
        result = applying(function, widened)(machine, op, *operands)
        if op.dtype.kind in "iu" and function in _CAN_OVERFLOW:
            true = function(*(np.asarray(each, np.float64) for each in operands))
            return unless_overflowed(machine, np.asarray(result), true)
        if operands[0].dtype.kind != "c":
            return result
        if any(np.signbit(each.imag[each.imag == 0]).any() for each in map(np.asarray, operands)):
            above = applying(function, widened)(machine, op, *(each + 0j for each in operands))
            why = "a complex number lies on a branch cut, where the sign of a zero may not count"
            result = machine.either(result, above, why)
        unusual = ~np.isfinite(result)
        for operand in operands:
            unusual = unusual | ~np.isfinite(operand)
        return machine.anything(result, unusual, "a complex number has an infinite or NaN part")

    return rule


_CAN_OVERFLOW = (np.add, np.subtract, np.multiply, np.abs, np.negative)
_ARITHMETIC: dict[str, Callable[..., Any]] = {
    **{name: getattr(np, name) for name in ("add", "subtract", "multiply", "abs", "sqrt", "cbrt")},
    **{name: getattr(np, name) for name in ("floor", "ceil", "log", "tan", "tanh", "sinh", "cosh")},
    **{f"a{name}": getattr(np, f"arc{name}") for name in ("sin", "cos", "sinh", "cosh", "tanh")},
    **{"exponential": np.exp, "exponential_minus_one": np.expm1, "log_plus_one": np.log1p},
    **{"sine": np.sin, "cosine": np.cos, "maximum": maximum, "minimum": minimum},
    **{"round_nearest_even": np.rint, "round_nearest_afz": round_away_from_zero},
    "atan2": np.arctan2,
    "negate": np.negative,
    "erf": np.vectorize(math.erf, otypes=[float]),
    "sign": lambda x: np.where(x == 0, x, np.sign(x)),
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "logistic": lambda x: 1 / (1 + np.exp(-x)),
    "clamp": lambda low, x, high: minimum(np.asarray(maximum(x, low)), high),
    "complex": _complex,
}
_EXACT: dict[str, Callable[..., Any]] = {
    **{"and": np.bitwise_and, "or": np.bitwise_or, "xor": np.bitwise_xor, "not": np.invert},
    **{"select": np.where, "is_finite": np.isfinite},
    **{"real": np.real, "imag": np.imag, "count_leading_zeros": _leading_zeros},
    "popcnt": lambda x: np.bitwise_count(unsigned(x)),
}
RULES: dict[str, Rule] = {
    **{name: _arithmetic(function) for name, function in _ARITHMETIC.items()},
    **{name: applying(function) for name, function in _EXACT.items()},
    "divide": _dividing(np.divide, is_quotient=True),
    "remainder": _dividing(np.fmod, is_quotient=False),
    "power": _power,
    "shift_left": _shifting(np.left_shift, unsigned),
    "shift_right_logical": _shifting(np.right_shift, unsigned),
    "shift_right_arithmetic": _shifting(np.right_shift, signed),
    "compare": _compare,
    "convert": _convert,
    "bitcast_convert": _bitcast,
    "reduce_precision": _reduce_precision,
}
