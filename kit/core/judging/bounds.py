"""The interval that each output value must lie in.

An output's bounds are one array of three layers: the least value, the greatest, and 1 where NaN is
allowed. `repro.sh` reads them from a file, which is how it agrees with `check`.
"""

import ml_dtypes
import numpy as np

from kit.core.judging.rounding import Rounding, epsilon
from kit.core.values.arrays import Array, DType, is_inexact, narrowest, widen

# What every float may be off by, relative to itself. It covers the last places of a library
# function, and expected values that were printed to six digits.
RELATIVE_TOLERANCE = {"float64": 1e-9, "float32": 1e-4, "float16": 4e-3, "bfloat16": 3.2e-2}
_FLUSHED_TO_ZERO = ("float64", "float32", "bfloat16")


def within(actual: Array, expected: Array, bounds: Array) -> Array:
    """Which of `actual`'s values are the expected one, or inside the bounds."""
    low, high, nan_allowed = bounds
    values = widen(actual)
    inside = ((low <= values) & (values <= high)) | (np.isnan(values) & (nan_allowed > 0))
    if actual.dtype.kind == "c":
        inside = inside.all(axis=-1)
    with np.errstate(invalid="ignore"):
        return np.asarray(inside | (actual == expected))


def stated_bounds(expected: Array, rtol: float, atol: float) -> Array:
    """Exactly `|error| <= atol + rtol * |expected|`."""
    return around(expected, atol + rtol * _magnitude(expected))


def default_bounds(
    expected: Array, precision: DType | None, rounding: Rounding | None = None
) -> Array:
    """A few last places of each value, and what `rounding` says that it can move by."""
    error = np.zeros(widen(expected).shape)
    if is_inexact(expected.dtype):
        dtype = np.dtype(ml_dtypes.finfo(narrowest(expected.dtype, precision)).dtype)
        limits = ml_dtypes.finfo(dtype)
        if limits.nmant:  # without a mantissa, a last place is a factor of two
            error += RELATIVE_TOLERANCE.get(dtype.name, epsilon(dtype)) * _magnitude(expected)
        error += float(limits.tiny if dtype.name in _FLUSHED_TO_ZERO else limits.smallest_subnormal)
    if rounding:
        error += rounding.error
    bounds = around(expected, error)
    if precision is not None and is_inexact(expected.dtype):
        # A value beyond the range of the narrower type rightly overflows.
        with np.errstate(over="ignore"):
            narrowed = widen(widen(expected).astype(precision))
        bounds = union(bounds, around(narrowed, 0), where=np.isinf(narrowed))
    if rounding and rounding.lowest is not None and rounding.highest is not None:
        with np.errstate(invalid="ignore"):
            margin = np.nan_to_num(error, nan=0)
            legal = np.stack(
                [
                    rounding.lowest - margin,
                    rounding.highest + margin,
                    np.asarray(rounding.gives_nan),
                ]
            )
        values = widen(expected)
        is_legal = ((legal[0] <= values) & (values <= legal[1])) | (
            np.isnan(values) & (legal[2] > 0)
        )
        # Between finite values `error` has said it all.
        is_unbounded = np.isinf(legal[0]) | np.isinf(legal[1]) | (legal[2] > 0)
        bounds = union(bounds, legal, where=is_legal & is_unbounded)
    return bounds


def around(expected: Array, error: Array | float) -> Array:
    """NaN and each infinity match only themselves, unless the error is unlimited."""
    values = widen(expected)
    unlimited = np.broadcast_to(np.isposinf(error), values.shape)
    margin = np.where(np.isfinite(values), error, 0)
    with np.errstate(invalid="ignore", over="ignore"):
        low = np.where(unlimited, -np.inf, values - margin)
        high = np.where(unlimited, np.inf, values + margin)
    if not is_inexact(expected.dtype):
        # f64 cannot hold every i64, so an exact match is left to the comparison of the integers.
        low, high = (np.where(margin < 1, np.nan, side) for side in (low, high))
    return np.stack([low, high, np.isnan(values) | unlimited])


def union(bounds: Array, more: Array, where: Array | bool = True) -> Array:
    widened = [np.fmin(bounds[0], more[0]), *np.fmax(bounds[1:], more[1:])]
    return np.where(where, np.stack(widened), bounds)


def _magnitude(expected: Array) -> Array:
    """Each value's size, or 0 if it has none. Both parts of a complex number have the whole's."""
    if expected.dtype.kind == "c":
        size = np.abs(expected).astype(np.float64)[..., np.newaxis]
    else:
        size = np.abs(widen(expected))
    return np.asarray(np.nan_to_num(size, nan=0, posinf=0))
