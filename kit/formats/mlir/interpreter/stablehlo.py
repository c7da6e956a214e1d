"""StableHLO, by its specification."""

import operator
import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from kit.core.values.arrays import Array
from kit.formats.mlir.interpreter import stablehlo_indexing as indexing
from kit.formats.mlir.interpreter.attributes import constant
from kit.formats.mlir.interpreter.machine import Machine, Op, Rule
from kit.formats.mlir.interpreter.scalars import (
    applying,
    quotient_to_zero,
    round_away_from_zero,
    signed,
    unsigned,
)


def _compare(machine: Machine, op: Op, a: Array, b: Array) -> Any:
    if "TOTALORDER" in op.attributes.get("compare_type", ""):
        raise ValueError("it orders NaN")
    [direction] = re.findall(r"\b(?:EQ|NE|[GL][ET])\b", op.attributes["comparison_direction"])
    return getattr(operator, direction.lower())(a, b)


def _broadcast(machine: Machine, op: Op, value: Array) -> Array:
    places, shape = op.integers("broadcast_dimensions"), [1] * len(op.shape)
    for place, size in zip(places, value.shape, strict=True):
        shape[place] = size
    ordered = value.transpose(np.argsort(places).tolist())
    return np.broadcast_to(ordered.reshape(shape), op.shape)


def _iota(machine: Machine, op: Op) -> Array:
    return np.asarray(np.indices(op.shape)[op.integer("iota_dimension")]).astype(op.dtype)


def _slice(machine: Machine, op: Op, value: Array) -> Any:
    bounds = (op.integers(name) for name in ("start_indices", "limit_indices", "strides"))
    return value[tuple(map(slice, *bounds))]


def _dot_general(machine: Machine, op: Op, a: Array, b: Array) -> Any:
    def axes(side: str, role: str) -> list[int]:
        return op.integers("dot_dimension_numbers", f"{side}_{role}_dimensions")

    left, right = list(range(a.ndim)), list(range(a.ndim, a.ndim + b.ndim))
    for role in ("batching", "contracting"):
        for ours, theirs in zip(axes("lhs", role), axes("rhs", role), strict=True):
            right[theirs] = ours
    free = [axis for axis in (*left, *right) if (axis in left) != (axis in right)]
    wide = np.int64 if op.dtype.kind in "iub" else np.float64
    kept = [*axes("lhs", "batching"), *free]
    return np.asarray(np.einsum(a.astype(wide), left, b.astype(wide), right, kept)).astype(op.dtype)


def _reduce(machine: Machine, op: Op, *operands: Array) -> list[Any]:
    inputs, totals = _halves(operands)
    axes = op.integers("dimensions")
    inputs = [np.moveaxis(each, axes, range(len(axes))) for each in inputs]
    for index in np.ndindex(*inputs[0].shape[: len(axes)]):
        totals = machine.run(op.regions[0], [*totals, *(each[index] for each in inputs)])
    return [np.broadcast_to(total, op.shape) for total in totals]


def _reduce_window(machine: Machine, op: Op, *operands: Array) -> list[Any]:
    inputs, totals = _halves(operands)
    window = op.integers("window_dimensions")
    strides, spacing, spread = (
        np.array(op.integers(name) or [1] * len(window))
        for name in ("window_strides", "window_dilations", "base_dilations")
    )
    padding = np.zeros((len(window), 2), int)
    if "padding" in op.attributes:
        padding = constant(op.attributes["padding"], "")
    padded = [
        indexing.padded(each, start, padding[:, 0], padding[:, 1], spread - 1)
        for each, start in zip(inputs, totals, strict=True)
    ]
    for offset in np.ndindex(*window):
        starts = spacing * offset
        at = tuple(map(slice, starts, starts + strides * op.shape, strides))
        totals = machine.run(op.regions[0], [*totals, *(each[at] for each in padded)])
    return totals


def _while(machine: Machine, op: Op, *carried: Any) -> list[Any]:
    values = list(carried)
    while machine.run(op.regions[0], values)[0]:
        values = machine.run(op.regions[1], values)
    return values


def _case(machine: Machine, op: Op, index: Array) -> list[Any]:
    return machine.run(op.regions[int(index) if 0 <= index < len(op.regions) else -1])


def _halves(operands: Sequence[Any]) -> tuple[list[Any], list[Any]]:
    return list(operands[: len(operands) // 2]), list(operands[len(operands) // 2 :])


def _convert(machine: Machine, op: Op, value: Array) -> Array:
    return np.asarray(value).astype(op.dtype)


_ELEMENTWISE: dict[str, Callable[..., Any]] = {
    **{name: getattr(np, name) for name in ("add", "subtract", "multiply", "maximum", "minimum")},
    **{name: getattr(np, name) for name in ("abs", "sign", "sqrt", "cbrt", "floor", "ceil")},
    **{name: getattr(np, name) for name in ("log", "tan", "tanh", "power")},
    **{"and": np.bitwise_and, "or": np.bitwise_or, "xor": np.bitwise_xor, "not": np.invert},
    **{"negate": np.negative, "remainder": np.fmod, "select": np.where, "atan2": np.arctan2},
    **{"exponential": np.exp, "exponential_minus_one": np.expm1, "log_plus_one": np.log1p},
    **{"sine": np.sin, "cosine": np.cos, "is_finite": np.isfinite, "shift_left": np.left_shift},
    **{"round_nearest_even": np.rint, "round_nearest_afz": round_away_from_zero},
    "shift_right_arithmetic": lambda a, b: signed(a) >> signed(b),
    "shift_right_logical": lambda a, b: unsigned(a) >> unsigned(b),
    "divide": lambda a, b: quotient_to_zero(a, b) if a.dtype.kind in "iu" else a / b,
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "logistic": lambda x: 1 / (1 + np.exp(-x)),
    "clamp": lambda low, x, high: np.minimum(np.maximum(x, low), high),
}
_OTHERS: dict[str, Rule] = {
    "constant": lambda machine, op: constant(op.attributes["value"], machine.source),
    "convert": _convert,
    "bitcast_convert": lambda machine, op, value: np.array(value).view(op.dtype),
    "compare": _compare,
    "broadcast_in_dim": _broadcast,
    "iota": _iota,
    "reshape": lambda machine, op, value: value.reshape(op.shape),
    "transpose": lambda machine, op, value: value.transpose(op.integers("permutation")),
    "reverse": lambda machine, op, value: np.flip(value, op.integers("dimensions")),
    "concatenate": lambda machine, op, *parts: np.concatenate(parts, op.integer("dimension")),
    "slice": _slice,
    "dot": applying(np.dot),
    "dot_general": _dot_general,
    "reduce": _reduce,
    "reduce_window": _reduce_window,
    "while": _while,
    "case": _case,
    "if": lambda machine, op, condition: machine.run(op.regions[0 if condition else 1]),
    **indexing.RULES,
}
RULES: dict[str, Rule] = {
    **{f"stablehlo.{name}": applying(function) for name, function in _ELEMENTWISE.items()},
    **{f"stablehlo.{name}": rule for name, rule in _OTHERS.items()},
}
