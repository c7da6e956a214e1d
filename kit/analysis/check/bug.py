"""The bug that a search follows: one example of it, and the predicate that recognises others."""

from dataclasses import dataclass

from kit.analysis.check.check import blank_outcome, run_check
from kit.core.errors import KitError, Verdict
from kit.core.outcome import Outcome
from kit.core.predicate import Answer, Predicate
from kit.core.program import Program
from kit.core.setup import Setup


@dataclass(frozen=True)
class Probe:
    """One check that a search made, and what its predicate said of it."""

    outcome: Outcome
    answer: Answer

    @property
    def is_yes(self) -> bool:
        return self.answer is Answer.YES

    @property
    def is_no(self) -> bool:
        return self.answer is Answer.NO


@dataclass(frozen=True)
class Bug:
    program: Program
    setup: Setup
    outcome: Outcome
    predicate: Predicate

    @classmethod
    def seen_in(
        cls, program: Program, setup: Setup, outcome: Outcome, predicate: Predicate
    ) -> "Bug | None":
        """None unless the predicate says yes to this outcome."""
        if predicate.ask(program, setup, outcome) is not Answer.YES:
            return None
        return cls(program, setup, outcome, predicate.narrowed_to(outcome))

    def probe(self, program: Program | None = None, setup: Setup | None = None) -> Probe:
        """Look for the bug with another program, another setup, or both."""
        program, setup = program or self.program, setup or self.setup
        try:
            outcome = run_check(program, setup)
        except KitError as error:  # a search makes many programs, and not all are valid
            return Probe(blank_outcome(setup, Verdict.UNTESTED, str(error)), Answer.UNKNOWN)
        return Probe(outcome, self.predicate.ask(program, setup, outcome))
