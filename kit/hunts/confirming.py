"""A failure of a generated program counts if it repeats, and two implementations stand against it.

Nobody has vouched for such a program, and a reference alone can be the one that is wrong.
"""

from dataclasses import replace

from kit.analysis.check.check import run_check
from kit.compilers.registry import compiler_of, compilers_taking, configure, select_one
from kit.core.errors import KitError, Reason, Verdict
from kit.core.outcome import Outcome
from kit.core.program import Program
from kit.core.setup import Setup
from kit.core.toolchain import LOCAL
from kit.hunts.finding import Finding

# Of one op at a time and no more, since it is the optimiser that goes wrong most.
_PLAINEST = {"opt_level": "O0"}


def is_a_lead(outcome: Outcome) -> bool:
    """Whether it failed other than by saying that it lacks a feature."""
    if outcome.verdict in (Verdict.COMPILE_ERROR, Verdict.RUNTIME_ERROR):
        return not compiler_of(select_one(outcome.toolchain)).declines(outcome.message)
    return outcome.verdict.failed


def is_the_same_failure(first: Outcome | Finding, second: Outcome) -> bool:
    """A compiler that has corrupted its memory may die in another place each time."""
    is_crash = first.verdict == Verdict.CRASH
    return first.verdict == second.verdict and (is_crash or first.signature == second.signature)


def confirmed(program: Program, setup: Setup, outcome: Outcome, again: Outcome) -> Outcome:
    """The failure, with a note on who confirms it; or else an outcome that is no failure."""
    if not is_the_same_failure(outcome, again):
        return _unconfirmed(outcome, f"it did not repeat: the second check gave {again!r}")
    if not (agreeing := agreeing_implementations(program, setup, outcome)):
        return _unconfirmed(outcome, "no two other implementations agree on this program's result")
    note = f"it repeats, and {agreeing[0]} and {agreeing[1]} agree on the right result"
    return replace(outcome, notes=(*outcome.notes, note))


def agreeing_implementations(
    program: Program, setup: Setup, failure: Outcome
) -> tuple[str, str] | None:
    """A compiler other than the one that failed, and an evaluator whose result it matches."""
    taking = compilers_taking(program.format)
    # The one that is also the format's reference comes first: it is quick, and has most kernels.
    at_hand = [each.name for each in taking if each.name == program.handler.default_reference]
    at_hand += [each.name for each in taking if each.comes_with_the_kit]
    for name in dict.fromkeys(at_hand):
        if name == setup.toolchain.compiler:
            continue
        options = {**_PLAINEST, **setup.options.limits.as_keywords()}
        witness = configure(select_one(f"{name}@{LOCAL}"), None, options, cache=False)
        # If its values were the reference, they are now what is judged, by another evaluator.
        is_given_values = failure.verdict == Verdict.WRONG and failure.reference != name
        asked = program.replace(expected=failure.expected) if is_given_values else program
        try:
            outcome = run_check(asked, witness.with_options(repeat=1))
        except KitError:
            continue
        evaluator = failure.reference if is_given_values else outcome.reference
        if outcome.verdict == Verdict.OK and evaluator:
            return name, evaluator
    return None


def _unconfirmed(outcome: Outcome, why: str) -> Outcome:
    return replace(
        outcome,
        verdict=Verdict.COMPILED if outcome.runs else Verdict.UNTESTED,
        reason=Reason.UNDECIDED,
        signature=None,
        message=f"unconfirmed, since {why} ({outcome.verdict}: {outcome.message})",
    )
