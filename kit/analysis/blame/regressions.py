"""Blame for a program that is right, but worse by a metric than on a good release.

The search is the hand-over that finds a wrong result. Only the question differs: whether the good
release, given this IR, still matches its own figure for the original program.
"""

import math
from dataclasses import replace
from functools import partial

from kit.analysis.blame.edges import Edge
from kit.analysis.blame.handover import HandOver
from kit.analysis.blame.locate import locate
from kit.analysis.blame.profile import Profile
from kit.analysis.blame.profiling import profile
from kit.analysis.blame.result import Blame, Location, Method
from kit.analysis.check.bug import Bug
from kit.analysis.trace import record_trace
from kit.compilers.capabilities import Resuming, Tracing
from kit.compilers.registry import open_build, select_one
from kit.core.errors import Failure
from kit.core.measurement import Metric
from kit.core.progress import Listener
from kit.core.setup import Setup
from kit.execution.parallel import gather
from kit.ir.trace import Trace

# What a figure is like when it is good, and when it has regressed.
_ADJECTIVES = {
    Metric.RUN_TIME: ("fast", "slow"),
    Metric.COMPILE_TIME: ("quick to compile", "slow to compile"),
    Metric.SIZE: ("small", "large"),
    Metric.MEMORY: ("low in memory", "high in memory"),
}


def blame_regression(bug: Bug, where: bool, report: Listener) -> Blame:
    """With `where`, the passes and kernels are sought in the fewest ops that have regressed."""
    good = bug.setup.on(select_one(str(bug.setup.options.good)))
    outcome, location = bug.outcome, None
    if where:
        location, bug = _smallest_part(bug, good, report)
    result = _find_pass(bug, good, report)
    report("profiling both releases")
    try:
        found = profile(bug.program, bug.setup, good)
    except Failure as failure:
        found = Profile()
        result = replace(result, summary=f"{result.summary} It was not profiled: {failure}.")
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
    """Each round keeps much of what the last one lost, so that the main loss is followed."""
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


def _find_pass(bug: Bug, good: Setup, report: Listener) -> Blame:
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

    # Halfway between the two figures tells them apart best.
    halfway, baseline = math.sqrt(seen.ratio.value), (bug.program, good)
    bad, good = (
        replace(setup.with_options(factor=halfway), baseline=baseline)
        for setup in (bug.setup, good)
    )
    search = HandOver(replace(bug, setup=bad), good, trace, good_trace, report)
    edge = search.search()
    better, worse = _ADJECTIVES[seen.metric]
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
    else:
        method, summary = Method.HAND_OVER, _range_in_words(trace, edge, good, better, worse)
    words = {"right": better, "wrong": worse}
    last_no = edge.position - 1 if edge.position else edge.last_no
    return Blame(
        bug.outcome,
        summary,
        method,
        pass_name=trace[edge.position].name if edge.position else None,
        candidates=tuple(dict.fromkeys(trace[position].name for position in edge.suspects)),
        last_right=None if last_no is None else trace[last_no],
        first_wrong=None if edge.first_yes is None else trace[edge.first_yes],
        probes=tuple(
            replace(probe, answer=words.get(probe.answer, probe.answer))
            for probe in sorted(search.probes, key=lambda probe: probe.snapshot)
        ),
    )


def _range_in_words(trace: Trace, edge: Edge, good: Setup, better: str, worse: str) -> str:
    if not edge.suspects:
        return (
            f"Finished by {good}, the IR after every pass is {better}. So no pass leaves worse IR: "
            "the loss is in a pass's own work, in LLVM, or in the runtime."
        )
    start = f"not shown to be {better} at any point"
    if edge.last_no is not None:
        start = f"{better} after {trace[edge.last_no].name}"
    end = f"{worse} in the end"
    if edge.first_yes is not None:
        end = f"{worse} after {trace[edge.first_yes].name}"
    count = len({trace[position].name for position in edge.suspects})
    return f"Finished by {good}, the IR is {start}, and it is {end}. That leaves {count} passes."
