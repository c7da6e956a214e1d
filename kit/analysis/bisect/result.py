"""Which releases have a bug."""

from dataclasses import dataclass, field
from typing import Any

from kit.analysis.sweep import Sweep
from kit.core.display import Displayable
from kit.core.errors import Verdict
from kit.core.outcome import Outcome
from kit.core.predicate import Answer


@dataclass(frozen=True, repr=False)
class Bisection(Displayable):
    probes: Sweep  # the evidence, oldest first
    failure: Outcome | None = None  # the one that was followed
    first_bad: str | None = None
    last_bad: str | None = None
    last_good: str | None = None  # the newest release that works before `first_bad`
    fixed_in: str | None = None
    predates_range: bool = False
    skipped: tuple[str, ...] = ()  # beside an edge, but untested or failing in another way
    criterion: str | None = None  # what counted as bad, if not "fails in the same way"
    answers: dict[str, Answer] = field(default_factory=dict)  # the predicate's, by toolchain
    came_back: tuple[tuple[str, str], ...] = ()  # a release without it, and the next with it again
    untried: int = 0  # releases before `last_good` or after `fixed_in` that were not checked

    @property
    def compared_nothing(self) -> bool:
        """Whether no release said either that it has a bug or that it has none."""
        return not self.failure and len(self.skipped) == len(self.probes)

    @property
    def verdict(self) -> Verdict | None:
        return self.failure.verdict if self.failure else None

    @property
    def signature(self) -> str | None:
        return self.failure.signature if self.failure else None

    @property
    def emulated(self) -> bool:
        return any(probe.emulated for probe in self.probes)

    @property
    def summary(self) -> str:
        return repr(self)

    def to_json(self) -> dict[str, Any]:
        edges = ("first_bad", "last_bad", "last_good", "fixed_in", "predates_range", "skipped")
        keys = (*edges, "came_back", "verdict", "signature", "emulated", "summary")
        return {key: getattr(self, key) for key in keys} | {"probes": self.probes.to_json()}

    def __repr__(self) -> str:
        if not self.failure:
            return self._say_that_none_is_bad()
        order = [probe.toolchain for probe in self.probes]
        first = order.index(str(self.first_bad))
        older = [
            probe
            for probe in self.probes
            if probe.toolchain in set(order[:first]) & {*self.skipped}
        ]
        newer = [
            probe
            for probe in self.probes
            if probe.toolchain in set(order[first:]) & {*self.skipped}
        ]

        fixed = f"fixed in {self.fixed_in}" if self.fixed_in else "no later release tried works"
        if self.predates_range:
            sentences = [f"First bad: {self.first_bad}, the oldest release tried; {fixed}."]
        elif not older:
            sentences = [f"First bad: {self.first_bad}; {fixed}."]
        else:
            sentences = [
                f"Seen from {self.first_bad}; {fixed}.",
                f"It may be older: {_say(older)}.",
            ]
            if self.last_good:
                sentences.append(f"{self.last_good} works.")
            else:
                sentences.append("No older release is known to work.")
        if newer:
            sentences.append(f"It was last seen on {self.last_bad}: {_say(newer)}.")
        for gone, back in self.came_back:
            sentences.append(f"It was gone in {gone}, and came back in {back}.")
        if self.untried:
            sentences.append(
                f"{self.untried} release(s) outside that range were not tried; a sweep tries all."
            )
        if self.criterion:
            sentences.append(f"Bad here means {self.criterion}.")
        if self.failure.emulated:
            sentences.append("The GPU was emulated.")
        return " ".join(sentences)

    def _say_that_none_is_bad(self) -> str:
        what = f"is {self.criterion}" if self.criterion else "fails"
        silent = [probe for probe in self.probes if probe.toolchain in self.skipped]
        if not silent:
            return f"None of the {len(self.probes)} releases tried {what}."
        if len(silent) == len(self.probes):
            return (
                f"Nothing is known: none of the {len(silent)} releases tried gave an answer "
                f"({silent[-1]!r})."
            )
        return (
            f"None of the {len(self.probes) - len(silent)} releases that gave an answer {what}. "
            f"Nothing is known of the other {len(silent)} ({silent[-1]!r})."
        )


def _say(outcomes: list[Outcome]) -> str:
    """Why these releases say nothing of the bug."""
    names = outcomes[0].toolchain
    if len(outcomes) > 1:
        names = f"{names} to {outcomes[-1].toolchain}"
    if all(outcome.verdict.failed for outcome in outcomes):
        return f"{names} failed in another way"
    if all(outcome.verdict == Verdict.UNTESTED for outcome in outcomes):
        return f"{names} could not be tested"
    return f"{names} gave no answer"
