"""Decide whether outputs match a reference."""

from dataclasses import dataclass

import ml_dtypes
import numpy as np

from kit.core.judging.rounding import widen
from kit.core.values.arrays import Array, Arrays, DType, describe, is_inexact

# Per element type: the relative tolerance, and the absolute error of a library function near 1.
TOLERANCES = {
    "float64": (1e-9, 1e-12),
    "float32": (1e-4, 2e-6),
    "float16": (1e-2, 1e-3),
    "bfloat16": (5e-2, 8e-3),
}
EIGHT_BIT_TOLERANCE = (0.26, 2e-3)
F32_SHAKE_TO_F64 = 1e-8
TIPPED_SHARE = 0.02


@dataclass(frozen=True)
class Reference:
    outputs: Arrays
    origin: str
    slack: Arrays | None = None  # see kit.core.judging.rounding
    notes: tuple[str, ...] = ()
    stated: tuple[float, float] | None = None  # the rtol and atol that came with the values


@dataclass(frozen=True)
class Tolerance:
    """With `rtol` or `atol` set, the test is exactly `|error| <= atol + rtol * |expected|`."""

    rtol: float | None = None
    atol: float | None = None
    precision: DType | None = None  # the narrowest float that the values passed through

    @property
    def explicit(self) -> bool:
        return self.rtol is not None or self.atol is not None


@dataclass(frozen=True)
class Mismatch:
    kind: str  # values, shape or dtype
    message: str


def compare(actual: Arrays, reference: Reference, tolerance: Tolerance) -> Mismatch | None:
    """The first way in which `actual` differs from the reference, if any."""
    if len(actual) != len(reference.outputs):
        return Mismatch("shape", f"{len(actual)} outputs, expected {len(reference.outputs)}")
    for index, (got, want) in enumerate(zip(actual, reference.outputs, strict=True)):
        if got.shape != want.shape or got.dtype != want.dtype:
            kind = "shape" if got.shape != want.shape else "dtype"
            return Mismatch(kind, f"output {index} is {describe(got)}, expected {describe(want)}")
    for index, wrong in enumerate(wrong_elements(actual, reference, tolerance)):
        if wrong.any():
            at = tuple(map(int, np.unravel_index(wrong.argmax(), wrong.shape)))
            got, want = actual[index][at], reference.outputs[index][at]
            return Mismatch(
                "values",
                f"{wrong.sum()} of {wrong.size} values differ in output {index}; "
                f"at {list(at)} got {got!s}, expected {want!s}",
            )
    return None


def wrong_elements(actual: Arrays, reference: Reference, tolerance: Tolerance) -> Arrays:
    """Per output, which elements are out of tolerance. A wrong shape makes them all wrong."""
    slack = reference.slack or tuple(np.zeros(()) for _ in reference.outputs)
    return tuple(
        _wrong(got, want, extra, reference.stated, tolerance)
        if got.shape == want.shape
        else np.ones(got.shape, bool)
        for got, want, extra in zip(actual, reference.outputs, slack, strict=False)
    )


def narrowest(*dtypes: DType | None) -> DType | None:
    floats = [dtype for dtype in dtypes if dtype is not None and is_inexact(dtype)]
    return max(floats, key=lambda dtype: float(ml_dtypes.finfo(dtype).eps), default=None)


def _wrong(
    got: Array, want: Array, slack: Array, stated: tuple[float, float] | None, tolerance: Tolerance
) -> Array:
    inexact = is_inexact(want.dtype)
    precision = narrowest(want.dtype, tolerance.precision) or np.dtype("float64")
    with np.errstate(all="ignore"):
        right = got == want
        got, want = widen(got), widen(want)
        error, size = np.abs(got - want), np.abs(want)
        if inexact:
            right |= np.isnan(got) & np.isnan(want)
            # A value beyond the range of the narrower type rightly overflows.
            right |= np.isinf(got) & (got == widen(np.asarray(want.real).astype(precision)))
        if tolerance.explicit:
            allowed = (tolerance.atol or 0) + (tolerance.rtol or 0) * size
            exact = not inexact and not np.any(allowed)  # f64 cannot hold every i64
            return np.asarray(~(right | (np.isfinite(want) & (error <= allowed) & (not exact))))
        if inexact:
            right |= np.isfinite(want) & (error <= _default_allowance(size, slack, precision))
    # Among many values a few fall on an edge (a tie, a threshold), and rounding may tip them.
    few = right.size * TIPPED_SHARE + (precision.itemsize <= 2 and right.size >= 16)
    if np.count_nonzero(~right) <= few and (not inexact or precision.itemsize < 8):
        right |= (slack > 0) & (error <= 4 * slack)
    # Expected values are no more exact than their author says, such as to four decimals.
    if stated and inexact:
        right |= np.isclose(got, want, *stated)
    return np.asarray(~right)


def _default_allowance(size: Array, slack: Array, precision: DType) -> Array:
    name = np.dtype(ml_dtypes.finfo(precision).dtype).name
    rtol, full_floor = TOLERANCES.get(name, EIGHT_BIT_TOLERANCE)
    sizes = size[np.isfinite(size) & (size > 0) & (size < ml_dtypes.finfo(precision).max / 2)]
    # The median, so that a few huge values do not excuse errors in all the rest.
    typical = float(np.quantile(sizes, 0.5, method="lower")) if sizes.size else 0.0
    # Outputs that are all tiny are still checked.
    floor = min(full_floor, sizes.max() / 16) if sizes.size else full_floor
    denormal = float(ml_dtypes.finfo(precision).tiny)
    # What cancels to zero whatever the inputs is all noise, and others' noise may be louder.
    noise = np.clip(64 * slack, 50 * full_floor, min(500 * full_floor, 0.1)) * (
        (slack > 0) & (size <= 8 * slack)
    )
    slack = slack * F32_SHAKE_TO_F64 if name == "float64" else slack
    return np.asarray(rtol * (size + typical) + max(floor, denormal) + slack + noise)
