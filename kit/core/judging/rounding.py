"""Measure how far rounding alone can move a program's outputs.

A sum that cancels to nearly zero has an error set by its terms, not by its result, so no fixed
tolerance suits it. Instead the trusted reference is run again with the last bits of its inputs
shaken. The slack is half of the movement seen, so it does not cover a whole jump, such as a
flipped comparison or a floor that is off by one.
"""

from collections.abc import Callable

import numpy as np

from kit.core.values.arrays import Array, Arrays, is_inexact

TRIALS = 4
# Relative size of the shake by element width in bytes. f64 counts as f32, since compilers demote.
SHAKE = {1: 0.1, 2: 1e-2}
WIDE_SHAKE = 3e-5


def measure_slack(evaluate: Callable[[Arrays], Arrays], inputs: Arrays, outputs: Arrays) -> Arrays:
    """Per output element, the difference that rounding can explain."""
    squares = [np.zeros(output.shape) for output in outputs]
    shakeable = any(is_inexact(array.dtype) for array in inputs)
    for trial in range(TRIALS if shakeable else 0):
        # Opposite shakes in pairs, so that a value on an edge is pushed over it.
        random, sign = np.random.default_rng(trial // 2), (-1) ** trial
        try:
            shaken = evaluate(tuple(_shake(array, random, sign) for array in inputs))
        except Exception:  # a model may refuse inputs that it was not written for
            continue
        for total, base, moved in zip(squares, outputs, shaken, strict=True):
            if base.shape == moved.shape:
                with np.errstate(all="ignore"):
                    square = np.abs(widen(moved) - widen(base)) ** 2
                total += np.nan_to_num(square, nan=0, posinf=0)
    return tuple(np.asarray(np.sqrt(total / TRIALS) / 2) for total in squares)


def widen(array: Array) -> Array:
    return array.astype(np.complex128 if array.dtype.kind == "c" else np.float64)


def _shake(array: Array, random: np.random.Generator, sign: int) -> Array:
    if not is_inexact(array.dtype):
        return array
    factor = 1 + sign * SHAKE.get(array.itemsize, WIDE_SHAKE) * random.uniform(-1, 1, array.shape)
    with np.errstate(all="ignore"):
        return np.asarray(widen(array) * factor).astype(array.dtype)
