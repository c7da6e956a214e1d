"""Predicates answer "is this the bug that we follow?". A search sees nothing but their answers."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum

from kit.core.errors import Verdict
from kit.core.outcome import Outcome, Stage
from kit.core.program import Program
from kit.core.setup import Setup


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
        if outcome.verdict == Verdict.UNTESTED:
            return Answer.UNKNOWN
        return Answer.YES if outcome.verdict.failed else Answer.NO

    def narrowed_to(self, outcome: Outcome) -> Predicate:
        return SameFailure(outcome)


@dataclass(frozen=True)
class SameFailure(Predicate):
    """Yes for the same verdict and signature. Another failure may hide this one, so is unknown."""

    failure: Outcome

    def ask(self, program: Program, setup: Setup, outcome: Outcome) -> Answer:
        if (outcome.verdict, outcome.signature) == (self.failure.verdict, self.failure.signature):
            return Answer.YES
        if got_past(self.failure.stage, outcome.verdict, outcome.stage):
            return Answer.NO
        return Answer.UNKNOWN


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
    return verdict in (Verdict.OK, Verdict.COMPILED) and ended_in > failed_in
