"""The values and assertions of a regression test that is written in Python."""

import textwrap

import numpy as np

from kit.core.judging.bounds import RELATIVE_TOLERANCE
from kit.core.judging.rounding import epsilon
from kit.core.outcome import Outcome
from kit.core.values.arrays import Array, is_inexact, is_numpy_native, widen
from kit.formats.relax.constants import array_expression

MOST_VALUES = 4096
LINE_LENGTH = 92  # the usual 100, less the indentation


def output_checks(failure: Outcome, actual: str) -> list[str]:
    """Lines that assert each expected output. `actual` is its expression, with `{index}` in it."""
    lines = []
    is_comparable = len(failure.outputs) == len(failure.expected)
    for index, expected in enumerate(failure.expected):
        got = failure.outputs[index] if is_comparable else expected
        lines += ["", f"actual = {actual.format(index=index)}", assigned("expected", expected)]
        if got.dtype != expected.dtype:
            lines.append("assert actual.dtype == expected.dtype")
        if got.shape != expected.shape:
            lines.append("assert actual.shape == expected.shape")
        if not is_inexact(expected.dtype):
            lines.append("np.testing.assert_array_equal(actual, expected)")
            continue
        bounds = failure.bounds[index] if failure.bounds else None
        rtol, atol = _tolerances(expected, got, bounds)
        wide = "" if is_numpy_native(expected.dtype) else ".astype('float32')"
        sides = f"actual{wide}, expected{wide}"
        lines.append(f"np.testing.assert_allclose({sides}, rtol={rtol:.2g}, atol={atol:.2g})")
    return lines


def _tolerances(expected: Array, got: Array, bounds: Array | None) -> tuple[float, float]:
    """Return an rtol and atol as wide as the bounds, unless the wrong result would then pass."""
    rtol = RELATIVE_TOLERANCE.get(expected.dtype.name, epsilon(expected.dtype))
    values = widen(expected)
    with np.errstate(invalid="ignore"):
        if bounds is None or got.shape != expected.shape:
            return rtol, rtol * _largest(np.abs(values))
        allowed = np.maximum(bounds[1] - values, values - bounds[0])
        error = np.abs(widen(got) - values)
        atol = 2 * _largest(allowed - rtol * np.abs(values))
        excess = _largest(np.where(error > allowed, error - rtol * np.abs(values), 0))
    return rtol, min(atol, excess / 2) if excess else atol


def _largest(values: Array) -> float:
    return float(np.max(values, initial=0, where=np.isfinite(values)))


def assigned(name: str, array: Array) -> str:
    line = f"{name} = {array_expression(array)}"
    pieces = textwrap.wrap(line, LINE_LENGTH, subsequent_indent="    ", break_on_hyphens=False)
    return "\n".join(pieces)
