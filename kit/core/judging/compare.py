"""Decide whether outputs are right.

A value is right if it is within a few last places of the expected one, or within what rounding
can do to that value. It is wrong if no legal evaluation could give it. In between it is undecided.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from kit.core.errors import Verdict
from kit.core.judging.bounds import around, default_bounds, stated_bounds, union, within
from kit.core.judging.reference import Reference
from kit.core.judging.rounding import Rounding
from kit.core.options import Options
from kit.core.values.arrays import Array, Arrays, DType, describe, is_inexact, widen

# A difference that rounding explains gets a note from this share of the output's largest value up.
NOTABLE_DIFFERENCE = 0.01
LEAST_NOTABLE_VALUE = 0.01
MeasureRounding = Callable[[], Sequence[Rounding | None]]


@dataclass(frozen=True)
class Judgement:
    verdict: Verdict  # `ok`, `wrong`, or `compiled` for undecided
    message: str = ""
    signature: str | None = None  # values, shape or dtype
    mismatches: Arrays = ()
    bounds: Arrays = ()
    notes: tuple[str, ...] = ()
    confirmed_by: str | None = None  # a second reference that agrees with the first


@dataclass(frozen=True)
class Judge:
    """Compares outputs with one reference."""

    reference: Reference
    options: Options
    measure_rounding: MeasureRounding  # it is costly, so is called only for values that differ
    precision: DType | None = None  # the type to which a compiler narrowed the program
    are_values_given: bool = False

    def judge(self, outputs: Arrays) -> Judgement:
        if judgement := self._judge_types(outputs):
            return judgement
        expected = self.reference.outputs
        close = [self._legal(want, None) for want in expected]
        if not _any(differing(outputs, expected, close)):
            return Judgement(Verdict.OK)

        roundings = self.measure_rounding()
        legal = list(map(self._legal, expected, roundings))
        unexplained = differing(outputs, expected, legal)
        if not _any(unexplained):
            return self._judge_explained(outputs, differing(outputs, expected, close), roundings)

        possible = tuple(map(self._possible, expected, roundings, legal))
        wrong = differing(outputs, expected, possible)
        if _any(wrong):
            message = describe_difference(outputs, expected, wrong)
            return Judgement(Verdict.WRONG, message, "values", wrong, possible)

        index = next(index for index, mask in enumerate(unexplained) if mask.any())
        rounding = roundings[index]
        assert rounding
        is_undefined = (
            rounding.undefined is not None
            and (
                rounding.undefined.reshape(*expected[index].shape, -1).any(-1) & unexplained[index]
            ).any()
        )
        why = rounding.why_undefined if is_undefined else rounding.why_undecided
        return undecided(describe_difference(outputs, expected, unexplained), why)

    def _judge_explained(
        self, outputs: Arrays, different: Arrays, roundings: Sequence[Rounding | None]
    ) -> Judgement:
        """Judge values that a legal evaluation gives. One that lost its range is still no pass."""
        expected = self.reference.outputs
        lost = tuple(map(self._lost_to_range, outputs, expected, roundings))
        lost = tuple(np.asarray(a & b) for a, b in zip(lost, different, strict=True))
        if not _any(lost):
            return Judgement(Verdict.OK, notes=_notes_on_rounding(outputs, expected))
        rounding = next(each for each, mask in zip(roundings, lost, strict=True) if mask.any())
        why = "a value left the range of its type, or was lost to rounding altogether"
        if rounding and rounding.overflow:
            why = f"{rounding.overflow}, though a compiler may also compute that in a wider type"
        return undecided(describe_difference(outputs, expected, lost), why)

    def _lost_to_range(self, got: Array, want: Array, rounding: Rounding | None) -> Array:
        """Return where a difference is one that last places cannot make."""
        if not is_inexact(want.dtype):
            return np.zeros(want.shape, bool)
        with np.errstate(all="ignore"):
            wide = np.complex128 if want.dtype.kind == "c" else np.float64
            ours, theirs = got.astype(wide), want.astype(wide)
            lost = ~(np.isfinite(ours) & np.isfinite(theirs))
            largest = np.abs(theirs[np.isfinite(theirs)]).max(initial=0)
            # What is left of a cancellation is small beside 1, even if the whole output is.
            notable = max(NOTABLE_DIFFERENCE * largest, LEAST_NOTABLE_VALUE)
            if self.are_values_given:
                lost |= (ours == 0) & (np.abs(theirs) > notable)
            if rounding and rounding.overflow:
                lost |= np.abs(ours - theirs) > NOTABLE_DIFFERENCE * largest
        return np.asarray(lost)

    def _judge_types(self, outputs: Arrays) -> Judgement | None:
        expected = self.reference.outputs
        if len(outputs) != len(expected):
            return Judgement(
                Verdict.WRONG, f"{len(outputs)} outputs, expected {len(expected)}", "shape"
            )
        for index, (got, want) in enumerate(zip(outputs, expected, strict=True)):
            if got.shape == want.shape and got.dtype == want.dtype:
                continue
            message = f"output {index} is {describe(got)}, expected {describe(want)}"
            signature = "dtype" if got.shape == want.shape else "shape"
            if signature == "shape" and got.ndim == want.ndim:
                rounding = self.measure_rounding()[index]
                if rounding and rounding.shape_varies:
                    return undecided(
                        message, "that shape depends on rounding or chance, or is left open"
                    )
            bounds = tuple(self._legal(each, None) for each in expected)
            mismatches = differing(outputs, expected, bounds)
            return Judgement(Verdict.WRONG, message, signature, mismatches, bounds)
        return None

    def _legal(self, expected: Array, rounding: Rounding | None) -> Array:
        """The bounds of what is right."""
        if self.options.has_tolerance:
            return stated_bounds(expected, self.options.rtol or 0, self.options.atol or 0)
        bounds = default_bounds(expected, self.precision, _fitting(rounding, expected))
        # Expected values are no more exact than their author says, such as to four decimals.
        if self.reference.stated_tolerance and expected.dtype.kind not in "biu":
            return union(bounds, stated_bounds(expected, *self.reference.stated_tolerance))
        return bounds

    def _possible(self, expected: Array, rounding: Rounding | None, legal: Array) -> Array:
        """The bounds of what is not wrong."""
        if not (rounding := _fitting(rounding, expected)):
            return legal
        if rounding.undecided_error is not None and not self.options.has_tolerance:
            legal = union(legal, around(expected, rounding.undecided_error))
        if rounding.undefined is not None:
            legal = union(legal, around(expected, np.inf), where=rounding.undefined)
        return legal


def judge_within(outputs: Arrays, expected: Arrays, bounds: Arrays) -> Judgement:
    """Judge by the bounds that an earlier judgement worked out."""
    judge = Judge(Reference(expected, ""), Options(), lambda: [None] * len(expected))
    if list(map(describe, outputs)) != list(map(describe, expected)):
        return judge.judge(outputs)
    wrong = differing(outputs, expected, bounds)
    if not _any(wrong):
        return Judgement(Verdict.OK)
    message = describe_difference(outputs, expected, wrong)
    return Judgement(Verdict.WRONG, message, "values", wrong, bounds)


def undecided(difference: str, why: str) -> Judgement:
    return Judgement(Verdict.COMPILED, f"undecided, because {why}: {difference}")


def differing(outputs: Arrays, expected: Arrays, bounds: Sequence[Array]) -> Arrays:
    """Per output, which values are out of bounds. A wrong shape makes them all so."""
    masks = []
    for got, want, limits in zip(outputs, expected, bounds, strict=True):
        if widen(got).shape == widen(want).shape and got.shape == want.shape:
            masks.append(np.asarray(~within(got, want, limits)))
        else:
            masks.append(np.ones(got.shape, bool))
    return tuple(masks)


def describe_difference(outputs: Arrays, expected: Arrays, masks: Arrays) -> str:
    index, mask = next((index, mask) for index, mask in enumerate(masks) if mask.any())
    at = tuple(map(int, np.unravel_index(mask.argmax(), mask.shape)))
    return (
        f"{mask.sum()} of {mask.size} values differ in output {index}; "
        f"at {list(at)} got {outputs[index][at]!s}, expected {expected[index][at]!s}"
    )


def _any(masks: Arrays) -> bool:
    return any(mask.any() for mask in masks)


def _fitting(rounding: Rounding | None, expected: Array) -> Rounding | None:
    """Return the measurement, unless it is of an output of another shape."""
    if rounding and rounding.error.shape == widen(expected).shape:
        return rounding
    return None


def _notes_on_rounding(outputs: Arrays, expected: Arrays) -> tuple[str, ...]:
    notes = []
    for index, (got, want) in enumerate(zip(outputs, expected, strict=True)):
        with np.errstate(invalid="ignore"):
            difference = np.nan_to_num(np.abs(widen(got) - widen(want)), posinf=np.inf)
        largest = np.nan_to_num(np.abs(widen(want)), posinf=0).max(initial=0)
        if (worst := difference.max(initial=0)) > NOTABLE_DIFFERENCE * largest:
            notes.append(
                f"output {index} differs by up to {worst:.2g}, which rounding can explain there"
            )
    return tuple(notes)
