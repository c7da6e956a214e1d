"""Recognise one failure in different releases, whose stacks and wording differ."""

import re
from functools import cached_property

from rapidfuzz import fuzz, utils

from kit.analysis.trace import record_trace
from kit.core.errors import Verdict
from kit.core.outcome import Outcome
from kit.core.predicate import Answer, Predicate, SameFailure
from kit.core.program import Program
from kit.core.setup import Setup

# Of 100. Less will do for two errors that the same pass raised.
SIMILAR_WORDING, SIMILAR_IN_ONE_PASS = 80, 55
_DOTTED_OP = re.compile(r"\b[a-z_]+(?:\.\w+)+(?=['\")])")


def across_releases(predicate: Predicate, program: Program, setup: Setup) -> Predicate:
    """Return `predicate` as it should be asked of other releases. It said yes on `setup`."""
    has_wording = (Verdict.CRASH, Verdict.COMPILE_ERROR, Verdict.RUNTIME_ERROR)
    if isinstance(predicate, SameFailure) and predicate.failure.verdict in has_wording:
        return SameAcrossReleases(predicate, program, setup)
    return predicate


class SameAcrossReleases(Predicate):
    """Yes also for a crash in the same pass, and for an error that is only worded differently."""

    def __init__(self, strict: SameFailure, program: Program, setup: Setup) -> None:
        self.strict, self._program, self._setup = strict, program, setup

    def ask(self, program: Program, setup: Setup, outcome: Outcome) -> Answer:
        answer, failure = self.strict.ask(program, setup, outcome), self.strict.failure
        if answer is not Answer.UNKNOWN or outcome.verdict != failure.verdict:
            return answer
        if failure.verdict == Verdict.CRASH:
            # Its top frames change with inlining, and with where a bad pointer is first used.
            if not self._is_in_the_same_pass(program, setup):
                return Answer.UNKNOWN
            self.description = f"a crash in {self._pass}, though its stack differs between releases"
            return Answer.YES
        if not self._is_reworded(program, setup, outcome):
            return Answer.UNKNOWN
        self.description = "this error, though its wording differs between releases"
        return Answer.YES

    def _is_reworded(self, program: Program, setup: Setup, outcome: Outcome) -> bool:
        ours, theirs = self.strict.failure.signature or "", outcome.signature or ""
        named = [set(_DOTTED_OP.findall(each)) for each in (ours, theirs)]
        if not (named[0] <= named[1] or named[1] <= named[0]):
            return False  # the same complaint about another op is another bug
        similarity = fuzz.token_set_ratio(ours, theirs, processor=utils.default_process)
        if similarity >= SIMILAR_WORDING:
            return True
        may_be = outcome.verdict == Verdict.COMPILE_ERROR and similarity >= SIMILAR_IN_ONE_PASS
        return may_be and self._is_in_the_same_pass(program, setup)

    def _is_in_the_same_pass(self, program: Program, setup: Setup) -> bool:
        return bool(self._pass) and record_trace(program, setup).stopped_in == self._pass

    @cached_property
    def _pass(self) -> str | None:
        return record_trace(self._program, self._setup).stopped_in
