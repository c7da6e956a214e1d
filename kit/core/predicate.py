"""Predicates answer "is this the bug that we follow?". A search sees nothing but their answers."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum

from kit.core.errors import Verdict
from kit.core.judging.bounds import within
from kit.core.measurement import Measurement
from kit.core.outcome import Outcome, Stage
from kit.core.program import Program
from kit.core.setup import Setup
from kit.core.values.arrays import Array, describe

# A smaller program must keep these shares of what was lost: the first of the last step's loss, so
# that the main cause is followed, and the second of the original's, or the cost of a call would do.
SHARE_OF_LAST_LOSS, SHARE_OF_FIRST_LOSS = 0.4, 0.01


class Answer(Enum):
    YES = "yes"
    NO = "no"
    UNKNOWN = "unknown"

    def __bool__(self) -> bool:
        raise TypeError("An answer has three values. Compare it with one of them.")

    def negated(self) -> "Answer":
        return {Answer.YES: Answer.NO, Answer.NO: Answer.YES}.get(self, self)


class Predicate(ABC):
    # How a summary speaks of a program for which the answer is yes; None for "the same failure".
    description: str | None = None

    @abstractmethod
    def ask(self, program: Program, setup: Setup, outcome: Outcome) -> Answer:
        """Whether `outcome`, which is that of `program` on `setup`, shows the bug."""

    def narrowed_to(self, outcome: Outcome) -> "Predicate":
        """The predicate to follow, now that `outcome` has been chosen as the example of the bug."""
        return self


class AnyFailure(Predicate):
    """Yes for every failure. A search starts with this, and then follows the one that it found."""

    def ask(self, program: Program, setup: Setup, outcome: Outcome) -> Answer:
        if outcome.verdict.failed:
            return Answer.YES
        return Answer.NO if outcome.holds else Answer.UNKNOWN

    def narrowed_to(self, outcome: Outcome) -> Predicate:
        if outcome.verdict == Verdict.REGRESSED and outcome.measurement:
            return SameRegression(outcome.measurement)
        return SameFailure(outcome)


@dataclass(frozen=True)
class SameFailure(Predicate):
    """Yes for the same verdict and signature and, of a wrong result, the same output.

    Another failure may hide this one, so is unknown.
    """

    failure: Outcome

    def narrowed_to(self, outcome: Outcome) -> Predicate:
        is_another_program = outcome.wrong_outputs and self._in_the_same_output(outcome) is None
        return SameFailure(outcome) if is_another_program else self

    def ask(self, program: Program, setup: Setup, outcome: Outcome) -> Answer:
        if (answer := self._in_the_same_output(outcome)) is not None:
            return answer
        if (outcome.verdict, outcome.signature) == (self.failure.verdict, self.failure.signature):
            return Answer.YES
        if got_past(self.failure.stage, outcome.verdict, outcome.stage):
            return Answer.NO
        return Answer.UNKNOWN

    def _in_the_same_output(self, outcome: Outcome) -> Answer | None:
        """Answer for a wrong result; None unless it was to have the values that are followed."""
        failure = self.failure
        if not (failure.wrong_outputs and outcome.wrong_outputs and failure.bounds):
            return None
        index = failure.wrong_outputs[0]
        if len(outcome.expected) != len(failure.expected) or len(failure.expected) == 1:
            return None
        want, bounds, got = failure.expected[index], failure.bounds[index], outcome.outputs[index]

        def is_right(values: Array) -> bool:
            return describe(values) == describe(want) and bool(within(values, want, bounds).all())

        if not is_right(outcome.expected[index]):
            return None
        if is_right(got):
            return Answer.NO
        is_alike = describe(got) == describe(failure.outputs[index])
        return Answer.YES if is_alike and index in outcome.wrong_outputs else Answer.UNKNOWN


class AnyRegression(Predicate):
    """Yes if the setup's metric is worse than the baseline's by its factor."""

    def __init__(self, description: str | None = None) -> None:
        self.description = description

    def ask(self, program: Program, setup: Setup, outcome: Outcome) -> Answer:
        if outcome.verdict == Verdict.REGRESSED or _ran_out_of_time(setup, outcome):
            return Answer.YES
        if outcome.verdict in (Verdict.OK, Verdict.COMPILED):
            return Answer.NO
        return Answer.UNKNOWN


class SameRegression(AnyRegression):
    """Yes if much of this regression is left, so that a search does not stray to a slighter one."""

    def __init__(self, first: Measurement, last: Measurement | None = None) -> None:
        assert first.ratio
        super().__init__()
        self._first = first
        self._least_ratio = math.sqrt(first.ratio.value)  # halfway, for a ratio
        self._least_loss = max(
            first.loss * SHARE_OF_FIRST_LOSS, (last or first).loss * SHARE_OF_LAST_LOSS
        )

    def narrowed_to(self, outcome: Outcome) -> Predicate:
        return SameRegression(self._first, outcome.measurement)

    def ask(self, program: Program, setup: Setup, outcome: Outcome) -> Answer:
        found = outcome.measurement
        if found and found.ratio:
            is_slighter = found.ratio.value < self._least_ratio or found.loss < self._least_loss
            if is_slighter and outcome.verdict == Verdict.REGRESSED:
                return Answer.NO
            if found.ratio.high < self._least_ratio:
                return Answer.NO
        answer = super().ask(program, setup, outcome)
        # A time-out has no figure, so there is no telling that it is this regression.
        return Answer.UNKNOWN if outcome.verdict == Verdict.TIMEOUT else answer


def _ran_out_of_time(setup: Setup, outcome: Outcome) -> bool:
    """Whether the step that is being timed passed the time limit."""
    metric = setup.options.metric
    if outcome.verdict != Verdict.TIMEOUT or not metric or not metric.spent:
        return False
    return outcome.stage == (Stage.RUN if metric.needs_a_run else Stage.COMPILE)


@dataclass(frozen=True)
class UserFunction(Predicate):
    """The caller's function of an outcome: true for yes, false for no, None for unknown."""

    function: Callable[[Outcome], object]
    description = "interesting"

    def ask(self, program: Program, setup: Setup, outcome: Outcome) -> Answer:
        result = self.function(outcome)
        if result is None:
            return Answer.UNKNOWN
        return Answer.YES if result else Answer.NO


def got_past(failed_in: Stage, verdict: Verdict, ended_in: Stage) -> bool:
    """Whether a check with this verdict and last stage is free of a failure in stage `failed_in`.

    Compiling is proof enough against a failure to compile, and running against one of the
    runtime. Only `ok` is proof against a wrong result.
    """
    if failed_in == Stage.COMPILE and verdict in (Verdict.WRONG, Verdict.RUNTIME_ERROR):
        return True
    return verdict in (Verdict.OK, Verdict.COMPILED) and ended_in > failed_in
