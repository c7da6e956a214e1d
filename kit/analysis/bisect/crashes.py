"""Recognise one crash in different releases.

A crash's signature is its top stack frames. Those change from release to release with inlining,
and with where a bad pointer happens to be used first. The pass that was running does not.
"""

from functools import cached_property

from kit.analysis.trace import record_trace
from kit.core.errors import Verdict
from kit.core.outcome import Outcome
from kit.core.predicate import Answer, Predicate, SameFailure
from kit.core.program import Program
from kit.core.setup import Setup


def across_releases(predicate: Predicate, program: Program, setup: Setup) -> Predicate:
    """`predicate` as it should be asked of other releases. `setup` is where it said yes."""
    if isinstance(predicate, SameFailure) and predicate.failure.verdict == Verdict.CRASH:
        return SameCrash(predicate, program, setup)
    return predicate


class SameCrash(Predicate):
    def __init__(self, strict: SameFailure, program: Program, setup: Setup) -> None:
        self.strict, self._program, self._setup = strict, program, setup

    def ask(self, program: Program, setup: Setup, outcome: Outcome) -> Answer:
        answer = self.strict.ask(program, setup, outcome)
        if answer is not Answer.UNKNOWN or outcome.verdict != Verdict.CRASH or not self._pass:
            return answer
        if record_trace(program, setup).stopped_in != self._pass:
            return Answer.UNKNOWN
        self.description = f"a crash in {self._pass}, though its stack differs between releases"
        return Answer.YES

    @cached_property
    def _pass(self) -> str | None:
        return record_trace(self._program, self._setup).stopped_in
