"""Confirm a mismatch: a compiler is wrong only where two references agree against it."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

import numpy as np

from kit.core.errors import Verdict
from kit.core.judging.bounds import around, union
from kit.core.judging.compare import Judge, Judgement, describe_difference, differing, undecided
from kit.core.judging.reference import Reference
from kit.core.values.arrays import Array, Arrays, describe


@dataclass
class _Accusation:
    """What one reference holds against the outputs, and how much of that others confirm."""

    reference: Reference
    judgement: Judgement
    confirmed: dict[int, Array] = field(default_factory=dict)  # a mask for each such output
    witnesses: list[str] = field(default_factory=list)

    def add(self, other: "_Accusation", outputs: Arrays) -> None:
        """Take in the values on which `other` agrees with this reference against the outputs."""
        ours, theirs = self.reference.outputs, other.reference.outputs
        is_one_compiler = not (self.reference.is_independent or other.reference.is_independent)
        if is_one_compiler or len(ours) != len(theirs):
            return
        for index in self._open_outputs(outputs):
            if index < len(ours) and describe(ours[index]) != describe(theirs[index]):
                continue
            mask = self._agreed_values(other, index) if self._is_of_values else np.array(True)
            if mask.any():
                self.confirmed[index] = mask
                self.witnesses.append(other.reference.origin)

    def is_whole(self, outputs: Arrays) -> bool:
        return not self._open_outputs(outputs)

    def as_judgement(self, outputs: Arrays) -> Judgement:
        """Return the judgement, in which a value that nobody confirmed may be anything."""
        found = replace(self.judgement, confirmed_by=" and ".join(dict.fromkeys(self.witnesses)))
        if not self._is_of_values:
            return found
        expected, masks, bounds = self.reference.outputs, [], []
        for index, wrong in enumerate(found.mismatches):
            masks.append(self.confirmed.get(index, np.zeros_like(wrong)))
            doubted = wrong & ~masks[-1]
            if expected[index].dtype.kind == "c":
                doubted = doubted[..., np.newaxis]
            bounds.append(union(found.bounds[index], around(expected[index], np.inf), doubted))
        message = describe_difference(outputs, expected, tuple(masks))
        return replace(found, message=message, mismatches=tuple(masks), bounds=tuple(bounds))

    @property
    def _is_of_values(self) -> bool:
        return self.judgement.signature == "values"

    def _open_outputs(self, outputs: Arrays) -> list[int]:
        """Return the outputs that are held to be wrong, and are not confirmed yet."""
        expected = self.reference.outputs
        if len(outputs) != len(expected):
            wrong = [len(expected)]  # their number
        elif self._is_of_values:
            wrong = [n for n, mask in enumerate(self.judgement.mismatches) if mask.any()]
        else:
            wrong = [n for n, got in enumerate(outputs) if describe(got) != describe(expected[n])]
        return [index for index in wrong if index not in self.confirmed]

    def _agreed_values(self, other: "_Accusation", index: int) -> Array:
        ours, theirs = self.reference.outputs[index], other.reference.outputs[index]
        (disputed,) = differing((theirs,), (ours,), [self.judgement.bounds[index]])
        both = self.judgement.mismatches[index] & other.judgement.mismatches[index]
        return np.asarray(both & ~disputed)


def confirm(
    judge: Judge, outputs: Arrays, judgement: Judgement, others: Iterable[Reference]
) -> tuple[Reference, Judgement]:
    """Return the reference that decides and its judgement, asking no more `others` than needed.

    One that sides with the compiler has no veto, since it may share the bug.
    """
    accusations, siding = [_Accusation(judge.reference, judgement)], []
    for other in others:
        by_other = replace(judge, reference=other).judge(outputs)
        if by_other.verdict != Verdict.WRONG:
            siding.append(other.origin)
            continue
        latest = _Accusation(other, by_other)
        for earlier in accusations:
            earlier.add(latest, outputs)
        if any(each.is_whole(outputs) for each in accusations):
            break
        accusations.append(latest)

    if best := max(accusations, key=lambda each: len(each.confirmed)).confirmed:
        deciding = next(each for each in accusations if each.confirmed is best)
        return deciding.reference, deciding.as_judgement(outputs)
    first = judge.reference
    why = f"only {first.origin} says otherwise"
    if not first.is_independent:
        why = f"it differs from {first.origin}, and nothing says which of them is right"
    elif siding:
        why += f", and the result matches {siding[0]}"
        if len(siding) > 1:
            why += f" and {len(siding) - 1} more"
    else:
        why += ", and no second reference confirms that"
    return first, undecided(f"{judgement.message}; --expect gives the right values", why)
