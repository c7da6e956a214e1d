"""Name the pass at fault, and say no more than was proved."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from kit.analysis.bisect.good import find_good, named_good
from kit.analysis.blame.handover import HandOver
from kit.analysis.blame.locate import locate
from kit.analysis.blame.result import Blame, Location, Method
from kit.analysis.check.bug import Bug
from kit.analysis.check.check import run_check
from kit.analysis.request import as_requested
from kit.analysis.trace import record_trace
from kit.compilers.capabilities import Resuming, Tracing, require
from kit.compilers.registry import DEFAULT_TOOLCHAIN, configure, open_build, select_one
from kit.core.errors import KitError, Unsupported
from kit.core.lit import MISMATCH
from kit.core.predicate import Answer, AnyFailure
from kit.core.program import Program
from kit.core.progress import Listener, progress
from kit.core.setup import Setup
from kit.ir.trace import Snapshot

LARGE_BYTES, LARGE_NODES = 1024**2, 20


def blame(
    program: Program,
    on: str = DEFAULT_TOOLCHAIN,
    backend: str | None = None,
    *,
    good: str | None = None,
    where: bool = True,
    cache: bool = True,
    **options: Any,
) -> Blame:
    """Find the guilty pass and, with `where`, the place in the model that first goes wrong."""
    program, backend, options = as_requested(program, backend, options)
    toolchain = select_one(on)
    setup = configure(toolchain, backend, options, cache)
    if good and select_one(good).compiler != toolchain.compiler:
        raise KitError(
            f"{good} cannot finish the IR of {toolchain}. Name a {toolchain.compiler} build."
        )
    with progress("Blaming") as report:
        report(f"checking {toolchain}")
        outcome = run_check(program, setup)
        if not (bug := Bug.seen_in(program, setup, outcome, AnyFailure())):
            return Blame(outcome, f"There is nothing to blame: {outcome!r}.")
        finisher = named_good(bug, good) if good and outcome.failed_at_run_time else None
        return assign_blame(bug, finisher, where, report)


def assign_blame(bug: Bug, good: Setup | None, where: bool, report: Listener) -> Blame:
    failure, options = bug.outcome, bug.setup.options
    if not failure.verdict.failed:
        return Blame(failure, f"No pass is named, since the kit sees no failure: {failure!r}.")
    if options.mode == "round-trip":
        summary = "No pass runs in a round trip: the printer or the parser is at fault."
        return Blame(failure, summary)
    if failure.signature == MISMATCH:
        summary = "The test fails on the text that is printed, which no other build can finish."
        return Blame(failure, summary, candidates=options.passes)
    if not failure.failed_at_run_time:
        return _lacking(bug, Tracing) or _detected(bug)

    location, scope = None, ""
    if where and _is_large(bug.program):
        # Each probe compiles the whole program, with its weights, so a small part is worth having.
        location, where = locate(bug, good, report), False
        if location and (part := _bug_in_part(bug, location, good)):
            bug, scope = part, " That is for the part of the model named next."

    result = _lacking(bug, Tracing) or _lacking(bug, Resuming)
    good = good or find_good(bug)
    if options.mode == "passes":
        summary = f"Only {', '.join(options.passes)} ran before the finisher."
        result = Blame(bug.outcome, summary, candidates=options.passes)
    elif not result and good:
        result = _handed_over(bug, good, report)
    elif not result:
        summary = (
            "No release, backend or opt level gets this program right, so no pass can be named. "
            "The fault is in what they share, most likely the front end, or in the reference."
        )
        result = Blame(bug.outcome, summary)
    return replace(
        result,
        summary=result.summary + scope,
        good=str(good) if good else None,
        location=locate(bug, good, report) if where else location,
    )


def _lacking(bug: Bug, capability: type[Tracing | Resuming]) -> Blame | None:
    toolchain = bug.setup.toolchain
    try:
        require(open_build(toolchain), capability, toolchain)
    except Unsupported as lack:
        return Blame(bug.outcome, f"No pass can be named, because {lack}.")
    return None


def _is_large(program: Program) -> bool:
    nodes = program.handler.count_nodes(program.source)
    return nodes is not None and (nodes > LARGE_NODES or len(program.source) > LARGE_BYTES)


def _bug_in_part(bug: Bug, location: Location, good: Setup | None) -> Bug | None:
    if good and not bug.probe(location.program, good).is_no:
        return None
    return replace(bug, program=location.program, outcome=bug.probe(location.program).outcome)


def _detected(bug: Bug) -> Blame:
    failure, trace = bug.outcome, record_trace(bug.program, bug.setup)
    if trace.verdict != failure.verdict:
        summary = f"With dumps on, the verdict is {trace.verdict}, so no pass can be named."
        return Blame(failure, summary)
    if not trace:
        summary = f"The {failure.verdict} is in the front end, before any pass."
        return Blame(failure, summary, Method.FRONT_END)
    if not (name := trace.stopped_in):
        return Blame(failure, f"The {failure.verdict} was detected outside any pass.")
    before, after = (trace[-2], trace[-1]) if trace[-1].failed else (trace[-1], None)
    summary = f"The {failure.verdict} was detected in {name}. Its cause may be in an earlier pass."
    return Blame(
        failure, summary, Method.DETECTED, name, (name,), last_right=before, first_wrong=after
    )


def _handed_over(bug: Bug, good: Setup, report: Listener) -> Blame:
    failure, bad = bug.outcome, bug.setup
    trace = record_trace(bug.program, bad, complete=True)
    if not trace:
        return Blame(failure, f"The IR could not be traced: {trace.message}.")
    search = HandOver(bug, good, trace, report)
    low, high = search.search()
    # Gentler options skip later passes too, so with them only `right` is proof.
    is_gentler = good.difference and good.backend == bad.backend
    if search.answers.get(high) is not Answer.YES or is_gentler:
        high = len(trace)
    suspects = trace[max(low, 0) + 1 : high + 1]
    candidates = _names(suspects)
    result = Blame(
        failure,
        "",
        Method.HAND_OVER,
        candidates=candidates,
        last_right=trace[low] if low >= 0 else None,
        first_wrong=trace[high] if high < len(trace) else None,
    )
    if high == 0:
        summary = f"The front end is at fault: even {good} is wrong on its IR, before any pass."
        result = replace(result, method=Method.FRONT_END, summary=summary)
    elif result.last_right and result.first_wrong and len(candidates) == 1:
        summary = (
            f"First wrong after {candidates[0]}: when {good} compiles the IR from before that "
            "pass the result is right, and from after it the result is wrong."
        )
        result = replace(result, pass_name=candidates[0], summary=summary)
    elif guilty := search.replay(suspects):
        summary = (
            f"First wrong after {guilty.name}: on the same IR, that pass is wrong in {bad} "
            f"and right in {good}."
        )
        sides = {"last_right": trace[guilty.index - 1], "first_wrong": guilty}
        result = Blame(failure, summary, Method.REPLAY, guilty.name, (guilty.name,), **sides)  # type: ignore[arg-type]
    else:
        result = replace(result, summary=_describe_range(result))
    return replace(result, probes=tuple(sorted(search.probes, key=lambda probe: probe.snapshot)))


def _names(snapshots: Sequence[Snapshot]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(name for s in snapshots for name in (*s.together_with, s.name)))


def _describe_range(result: Blame) -> str:
    if not result.candidates:
        return (
            "The IR is right after the last pass, so the fault is in serialisation or the runtime."
        )
    right, wrong = result.last_right, result.first_wrong
    start = f"right after {right.name}" if right else "not shown to be right at any point"
    end = f"wrong after {wrong.name}" if wrong else "wrong when it runs"
    return f"The IR is {start} and {end}. That leaves {len(result.candidates)} candidate passes."
