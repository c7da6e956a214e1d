"""Blame for a program that is right, but worse by a metric than on a good release.

The search is the hand-over that finds a wrong result. Only the question differs: whether the good
release, given this IR, still matches its own figure for the original program.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from kit.analysis.blame.edges import Edge
from kit.analysis.blame.finishing import counterparts, kernels_of
from kit.analysis.blame.handover import HandOver
from kit.analysis.blame.locate import locate
from kit.analysis.blame.profile import Profile
from kit.analysis.blame.profiling import profile
from kit.analysis.blame.result import WORDS, Blame, Location, Method
from kit.analysis.check.bug import Bug
from kit.analysis.trace import record_trace
from kit.compilers.capabilities import Resuming, Tracing, require
from kit.compilers.registry import open_build, select_one
from kit.core.errors import Failure
from kit.core.predicate import Answer
from kit.core.progress import Listener
from kit.core.setup import Setup
from kit.core.values.arrays import is_inexact, widen
from kit.execution.parallel import gather
from kit.ir.trace import Snapshot, Trace

LOOSE_TOLERANCE = 0.02


def blame_regression(bug: Bug, where: bool, report: Listener) -> Blame:
    """Find the pass and the kernel that made the program worse.

    With `where`, the passes and kernels are sought in the fewest ops that have regressed.
    """
    good = bug.setup.on(select_one(str(bug.setup.options.good)))
    outcome, location = bug.outcome, None
    if where:
        location, bug = _smallest_part(bug, good, report)
    report("profiling both releases")
    try:
        found, remark = profile(bug.program, bug.setup, good), ""
    except Failure as failure:
        found, remark = Profile(), f" It was not profiled: {failure}."
    result = _find_pass(bug, good, found, report)
    result = replace(result, summary=result.summary + remark)
    slowest_pass = found.passes[0].name if found.passes else None
    if slowest_pass and not result.candidates and result.method != Method.FRONT_END:
        summary = f"{result.summary} By its time, the likely one is {slowest_pass}."
        result = replace(result, summary=summary, method=Method.PROFILE, pass_name=slowest_pass)
    return replace(
        result,
        outcome=outcome,
        good=str(good),
        location=location,
        profile=found,
        detected_in=slowest_pass,
    )


def _smallest_part(bug: Bug, good: Setup, report: Listener) -> tuple[Location | None, Bug]:
    """Return the fewest ops that have regressed, and the bug in those alone.

    Each round keeps much of what the last one lost, so that the main loss is followed.
    """
    location = None
    while found := locate(bug, good, report):
        probe = bug.probe(found.program)
        if not probe.is_yes or (location and len(found.nodes) >= len(location.nodes)):
            break
        location = replace(found, hidden_by_watching=False)
        predicate = bug.predicate.narrowed_to(probe.outcome)
        bug = Bug(found.program, bug.setup, probe.outcome, predicate)
        if len(found.nodes) == 1:
            break
    return location, bug


def _find_pass(bug: Bug, good: Setup, found: Profile, report: Listener) -> Blame:
    build, seen = open_build(good.toolchain), bug.outcome.measurement
    assert seen and seen.ratio
    if not isinstance(build, Tracing) or not isinstance(build, Resuming):
        why = f"{good.toolchain.compiler} cannot {Resuming.purpose}"
        return Blame(bug.outcome, f"No pass is proved to be at fault, because {why}.")
    report("tracing both releases")
    tracings = (
        partial(record_trace, bug.program, s.without_metric(), True) for s in (bug.setup, good)
    )
    trace, good_trace = gather(list(tracings))
    if not trace or trace.verdict.failed:
        return Blame(bug.outcome, f"No pass can be named, since tracing failed: {trace.message}.")

    changes = {"factor": seen.metric.dividing_factor(seen.ratio.value), **_loose_tolerance(bug)}
    baseline = bug.program, good
    bad, good = (replace(s.with_options(**changes), baseline=baseline) for s in (bug.setup, good))
    search = HandOver(replace(bug, setup=bad), good, trace, good_trace, report)
    kernel = _profiled_kernel(trace, bad, found)
    is_timed = found.kernels and found.kernels[0].seconds is not None
    edge = search.search(kernel if is_timed else None)
    better, worse = seen.metric.adjectives
    named = None
    if edge.position:
        method = Method.HAND_OVER
        summary = (
            f"First {worse} after {trace[edge.position].name}: when {good} compiles the IR from "
            f"before that pass the result is {better}, and from after it the result is {worse}."
        )
    elif edge.first_yes == 0:
        method = Method.FRONT_END
        summary = f"The front end is at fault: even with {good} its IR is {worse}, before any pass."
    elif guilty := search.replay(edge.suspects):
        method, edge = Method.REPLAY, Edge(guilty.index - 1, guilty.index, (guilty.index,))
        summary = (
            f"First {worse} after {guilty.name}: on the same IR, that pass makes the program "
            f"{worse} in {bad} and leaves it {better} in {good}."
        )
    elif decided := _different_decision(trace, bad, edge, kernel, found):
        method, named = Method.COMPARISON, decided
        summary = (
            f"Likely {decided.name}, which configures the kernel otherwise than {good} does. "
            + _range_in_words(trace, edge, good, better, worse)
        )
    else:
        method, summary = Method.HAND_OVER, _range_in_words(trace, edge, good, better, worse)
        if skipped := _passes_only_of_good(trace, bad, good_trace, good, edge):
            summary += (
                f" Between those passes, only {good} changes the IR with {', '.join(skipped)}."
            )
    words = {WORDS[Answer.NO]: better, WORDS[Answer.YES]: worse}
    named = trace[edge.position] if edge.position else named
    last_no, first_yes = (named.index - 1, named.index) if named else (edge.last_no, edge.first_yes)
    return Blame(
        bug.outcome,
        summary,
        method,
        pass_name=named.name if named else None,
        candidates=tuple(dict.fromkeys(trace[position].name for position in edge.suspects)),
        last_right=None if last_no is None else trace[last_no],
        first_wrong=None if first_yes is None else trace[first_yes],
        probes=tuple(
            replace(probe, answer=words.get(probe.answer, probe.answer))
            for probe in sorted(search.probes, key=lambda probe: probe.snapshot)
        ),
    )


def _profiled_kernel(trace: Trace, setup: Setup, found: Profile) -> str | None:
    """The trace's name for the kernel that the profile points at."""
    if not found.kernels:
        return None
    name = found.kernels[0].name
    return next(
        (k for k in kernels_of(trace, setup).values() if f"{name}_".startswith(f"{k}_")), None
    )


def _different_decision(
    trace: Trace, setup: Setup, edge: Edge, kernel: str | None, found: Profile
) -> Snapshot | None:
    """The suspect that first writes down tile sizes and the like, if the two releases' differ."""
    if not found.kernels or found.kernels[0].configuration == found.kernels[1].configuration:
        return None
    tracer = require(open_build(setup.toolchain), Tracing, setup.toolchain)
    deciding = (
        trace[position]
        for positions, owner in kernels_of(trace, setup).items()
        if owner == kernel
        for position in positions
        if tracer.decisions(trace[position])
    )
    first = next(deciding, None)
    return first if first and first.index in edge.suspects else None


def _passes_only_of_good(
    trace: Trace, bad: Setup, good_trace: Trace, good: Setup, edge: Edge
) -> list[str]:
    """Return the passes that only the good release runs over the edge.

    A slowdown may come from an optimisation that no longer runs, and from no pass that does.
    """
    matching = counterparts(trace, bad, good_trace, good)
    if edge.last_no not in matching or edge.first_yes not in matching:
        return []
    ours = {snapshot.name for snapshot in trace}
    theirs = good_trace[matching[edge.last_no] + 1 : matching[edge.first_yes] + 1]
    return list(dict.fromkeys(each.name for each in theirs if each.name not in ours))


def _loose_tolerance(bug: Bug) -> dict[str, float]:
    """Return a tolerance for judging snapshots that are resumed.

    IR from the middle of a compilation does not tell how much rounding to allow for.

    Its values need only show that the same work was done, and not less.
    """
    floats = [widen(each) for each in bug.outcome.expected if is_inexact(each.dtype)]
    if bug.setup.options.has_tolerance or not floats:
        return {}
    largest = max(float(np.abs(each[np.isfinite(each)]).max(initial=0)) for each in floats)
    return {"rtol": LOOSE_TOLERANCE, "atol": LOOSE_TOLERANCE * largest}


def _range_in_words(trace: Trace, edge: Edge, good: Setup, better: str, worse: str) -> str:
    if not edge.suspects:
        return (
            f"Finished by {good}, the IR after every pass is {better}. So no pass leaves worse IR: "
            "the loss is in a pass's own work, in code generation, or in the runtime."
        )
    start = f"not shown to be {better} at any point"
    if edge.last_no is not None:
        start = f"{better} after {trace[edge.last_no].name}"
    end = f"{worse} in the end"
    if edge.first_yes is not None:
        end = f"{worse} after {trace[edge.first_yes].name}"
    count = len({trace[position].name for position in edge.suspects})
    return f"Finished by {good}, the IR is {start}, and it is {end}. That leaves {count} passes."
