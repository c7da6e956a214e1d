"""Make up values that may show the same bug as a user's, and tell next to nothing of theirs.

A recipe may use a tensor's type, its rough range and the kinds of value in it. Where in the tensor
a value lies is never used, but for infinities, NaN, and the magnitudes in a tiny tensor.
"""

from collections.abc import Callable

import ml_dtypes
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from kit.core.values.arrays import Array, DType, is_inexact

TINY = 8  # elements
MOST_VALUES_OF_A_SETTING, LARGEST_SETTING = 16, 4096
_PLAIN_FLOATS, _PLAIN_INTEGERS = (0, 0.5, 1, 2, np.inf), range(9)
Floats = NDArray[np.float64]


def is_plain(array: Array) -> bool:
    """Tell whether it is nobody's secret: few values, or one throughout, such as 0 or 1."""
    if array.dtype.kind == "c":
        return is_plain(array.real) and is_plain(array.imag)
    values = _floats(array)
    is_splat = bool(array.size) and np.array_equal(values.min(), values.max())
    return (array.size <= TINY or is_splat) and bool(_plain(values, array.dtype).all())


def may_be_a_setting(array: Array) -> bool:
    """Tell whether a constant looks like a shape, axes or padding, which are part of a program."""
    if array.dtype.name not in ("int32", "int64") or array.size > MOST_VALUES_OF_A_SETTING:
        return False
    values = _floats(array)
    return bool(((np.abs(values) <= LARGEST_SETTING) | _plain(values, array.dtype)).all())


def made_up(real: Array, attempt: int, random: Generator) -> Array:
    """Return values of the same type and shape. Successive attempts use other recipes."""
    if real.dtype.kind == "c":
        parts = [made_up(part, attempt, random) for part in (real.real, real.imag)]
        return np.stack(parts, -1).view(real.dtype).reshape(real.shape)
    if real.dtype.kind == "b":
        return np.asarray(random.random(real.shape) < 0.5)
    if not is_inexact(real.dtype):
        return _integers(real, attempt, random)
    values, recipe = _floats(real), RECIPES[attempt % len(RECIPES)]
    largest = float(ml_dtypes.finfo(real.dtype).max)
    with np.errstate(all="ignore"):
        new = recipe(values, real.dtype, random)
        new = np.where(np.isfinite(new), np.clip(new, -largest, largest), new)
        if not (values < 0).any():  # it may be a scale or a variance
            new = np.where(new < 0, -new, new)
        if attempt:
            new = np.where(np.isfinite(values), new, values)
        return np.asarray(new).astype(real.dtype)


def _ordinary(real: Floats, dtype: DType, random: Generator) -> Floats:
    eighths = np.round(8 * random.standard_normal(real.shape))
    return np.asarray(np.where(eighths == 0, 1, eighths) / 8)


def _of_the_same_scale(real: Floats, dtype: DType, random: Generator) -> Floats:
    sizes = np.abs(real[np.isfinite(real) & (real != 0)])
    scale = 2 ** np.round(np.log2(np.median(sizes))) if sizes.size else 1
    return np.asarray(scale * random.standard_normal(real.shape))


def _of_the_same_kinds(real: Floats, dtype: DType, random: Generator) -> Floats:
    """Shuffle the values, and keep only the sign and the exponent of each."""
    shuffled = random.permutation(real.ravel()).reshape(real.shape)
    return _of_the_same_magnitudes(shuffled, dtype, random)


def _with_ties(real: Floats, dtype: DType, random: Generator) -> Floats:
    return np.asarray(random.integers(-7, 8, real.shape) / 2)


def _nearly_round(real: Floats, dtype: DType, random: Generator) -> Floats:
    """Return values just short of a power of two, where rounding carries."""
    exponents = np.frexp(random.permutation(real.ravel()).reshape(real.shape))[1]
    mantissas = 1 - 2.0 ** -random.integers(6, ml_dtypes.finfo(dtype).nmant + 7, real.shape)
    return np.asarray(np.ldexp(random.choice([-1, 1], real.shape) * mantissas, exponents))


def _alike_if_tiny(real: Floats, dtype: DType, random: Generator) -> Floats:
    recipe = _of_the_same_magnitudes if real.size <= TINY else _of_the_same_kinds
    return recipe(real, dtype, random)


def _of_the_same_magnitudes(real: Floats, dtype: DType, random: Generator) -> Floats:
    new = np.ldexp(np.sign(real) * random.uniform(0.5, 1, real.shape), np.frexp(real)[1])
    new = np.where(2 * real == np.round(2 * real), np.trunc(new) + np.fmod(real, 1), new)
    return np.where(_plain(real, dtype), real, new)


RECIPES: tuple[Callable[[Floats, DType, Generator], Floats], ...] = (
    _ordinary,
    _of_the_same_scale,
    _of_the_same_kinds,
    _with_ties,
    _alike_if_tiny,
    _nearly_round,
)


def _integers(real: Array, attempt: int, random: Generator) -> Array:
    """Stay within the real range, without new zeros or repeats, since they may be indices."""
    if real.ndim > 1 and real.shape[-1] <= TINY and real.itemsize > 1:
        # Each column may index another axis.
        columns = [real[..., n].ravel() for n in range(real.shape[-1])]
        new = np.stack([_integers(column, attempt, random) for column in columns], -1)
        return new.reshape(real.shape)
    wide = real.astype(np.uint64 if real.dtype.name == "uint64" else np.int64)
    low, high = min(int(wide.min()), 1), int(wide.max())
    if high < 0:
        high = -1
    if attempt % 3 == 2 and high > 1:
        low = high - high // 8 - 1
    if high - low < 2**32 and np.unique(wide).size == real.size <= high - low + 1:
        new = (low + random.choice(high - low + 1, real.shape, replace=False)).astype(wide.dtype)
    else:
        new = np.asarray(random.integers(low, high, real.shape, wide.dtype, endpoint=True))
    if wide.all():
        new = np.where(new == 0, wide.dtype.type(min(high, 1)), new)
    if attempt % 3 == 1 and (plain := wide[_plain(_floats(real), real.dtype)]).size:
        choices = random.choice(np.unique(plain), real.shape)
        is_distinct = np.unique(wide).size == real.size and high - low < 2**16
        new = new if is_distinct else np.where(random.random(real.shape) < 0.5, choices, new)
    return np.asarray(new).astype(real.dtype)


def _floats(array: Array) -> Floats:
    with np.errstate(invalid="ignore"):
        return np.asarray(array, np.float64)


def _plain(values: Floats, dtype: DType) -> NDArray[np.bool_]:
    if dtype.kind == "b":
        return np.ones(values.shape, bool)
    if is_inexact(dtype):
        plain = [*_PLAIN_FLOATS, float(ml_dtypes.finfo(dtype).max)]
    else:
        limits = ml_dtypes.iinfo(dtype)
        plain = [*_PLAIN_INTEGERS, float(limits.max), -float(limits.min)]
    return np.asarray(np.isin(np.abs(values), plain) | np.isnan(values))
