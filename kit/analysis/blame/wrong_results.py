"""Find the pass after which a program is first wrong, or first fails when it runs."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from kit.analysis.blame.edges import Edge
from kit.analysis.blame.handover import HandOver
from kit.analysis.blame.interpreting import Interpreter
from kit.analysis.blame.result import Blame, Finding, Method, SnapshotProbe
from kit.analysis.check.bug import Bug
from kit.analysis.trace import record_trace
from kit.core.progress import Listener
from kit.core.setup import Setup
from kit.execution.parallel import gather
from kit.ir.trace import Snapshot, Trace

_NO_GOOD = (
    "No release, backend or opt level gets this program right, so no pass can be named. "
    "The fault is in what they share, or in the reference."
)


def find_first_wrong(bug: Bug, good: Setup | None, report: Listener) -> Finding:
    """By handing IR over to `good` and, if that names no one pass, by interpreting the IR."""
    setups = [bug.setup, good] if good else [bug.setup]
    trace, *others = gather([partial(record_trace, bug.program, each, True) for each in setups])
    if not trace:
        return Finding(Blame(bug.outcome, f"The IR could not be traced: {trace.message}."))
    found = Finding(Blame(bug.outcome, _NO_GOOD))
    if good:
        found = _handed_over(bug, good, trace, HandOver(bug, good, trace, others[0], report))
    if found.blame.pass_name or found.blame.method == Method.FRONT_END:
        return found
    by_interpreter = interpreted(bug, trace, report)
    if not by_interpreter:
        return found
    ours, theirs = by_interpreter.blame, found.blame
    is_sharp = ours.pass_name or ours.method == Method.FRONT_END
    if is_sharp or not good or 0 < len(ours.candidates) < len(theirs.candidates):
        return replace(by_interpreter, blame=replace(ours, probes=(*theirs.probes, *ours.probes)))
    return found


def _handed_over(bug: Bug, good: Setup, trace: Trace, search: HandOver) -> Finding:
    edge = search.search()
    # Gentler options skip later passes too, so with them only `right` is proof.
    if good.difference and good.backend == bug.setup.backend and edge.first_yes is not None:
        later = range(edge.first_yes + 1, len(trace))
        edge = Edge(edge.last_no, None, (*edge.suspects, *later))
    result = between(bug, trace, edge, Method.HAND_OVER, search.probes)
    if edge.first_yes == 0:
        summary = f"The front end is at fault: even {good} is wrong on its IR, before any pass."
        return Finding(replace(result, method=Method.FRONT_END, summary=summary))
    if result.last_right and result.first_wrong and len(result.candidates) == 1:
        summary = (
            f"First wrong after {result.candidates[0]}: when {good} compiles the IR from before "
            "that pass the result is right, and from after it the result is wrong."
        )
        result = replace(result, pass_name=result.candidates[0], summary=summary)
        return Finding(result, search.test_at(edge.position) if edge.position else None)
    if guilty := search.replay(edge.suspects):
        summary = (
            f"First wrong after {guilty.name}: on the same IR, that pass is wrong in {bug.setup} "
            f"and right in {good}."
        )
        sharp = Edge(guilty.index - 1, guilty.index, (guilty.index,))
        result = between(bug, trace, sharp, Method.REPLAY, search.probes)
        result = replace(result, summary=summary, pass_name=guilty.name, candidates=(guilty.name,))
        return Finding(result, search.test_at(guilty.index))
    return Finding(result)


def interpreted(bug: Bug, trace: Trace, report: Listener) -> Finding | None:
    """What the compiler's interpreter shows; None if it has none."""
    if not (interpreter := Interpreter.of(bug, trace, report)):
        return None
    edge = interpreter.search()
    result = between(bug, trace, edge, Method.INTERPRETER, interpreter.probes)
    if edge.first_yes == 0:
        if not interpreter.reference_confirms():
            summary = (
                "No pass is at fault: an interpreter goes the same way on the IR from before the "
                "first. The fault is in the program, in a front end that made it, or in the "
                "reference."
            )
            return Finding(Blame(bug.outcome, summary, probes=result.probes))
        summary = (
            "The front end is at fault: an interpreter goes wrong on its IR in the same way as "
            "the compiled program, before any pass."
        )
        return Finding(replace(result, method=Method.FRONT_END, summary=summary))
    if result.last_right and result.first_wrong and len(result.candidates) == 1:
        summary = (
            f"First wrong after {result.candidates[0]}: an interpreter gives the right result for "
            f"the IR from before that pass. From after it, {interpreter.what_went_wrong(edge)}."
        )
        result = replace(result, pass_name=result.candidates[0], summary=summary)
        return Finding(result, interpreter.test if edge.position else None)
    if edge.last_no is None and edge.first_yes is None:
        why = f"{_NO_GOOD} As for the IR from before the first pass, {result.probes[0].detail}."
        return Finding(Blame(bug.outcome, why))
    return Finding(replace(result, summary=f"By an interpreter: {result.summary}"))


def between(
    bug: Bug, trace: Trace, edge: Edge, method: Method, probes: Sequence[SnapshotProbe]
) -> Blame:
    """What an edge says, with no pass named."""
    candidates = _names([trace[position] for position in edge.suspects])
    last_no = edge.position - 1 if edge.position else edge.last_no
    right = None if last_no is None else trace[last_no]
    wrong = None if edge.first_yes is None else trace[edge.first_yes]
    summary = (
        "The IR is right after the last pass, so the fault is in serialisation or the runtime."
    )
    if candidates:
        start = f"right after {right.name}" if right else "not shown to be right at any point"
        end = f"wrong after {wrong.name}" if wrong else "wrong when it runs"
        noun = "pass" if len(candidates) == 1 else "passes"
        summary = f"The IR is {start} and {end}. That leaves {len(candidates)} candidate {noun}."
    return Blame(
        bug.outcome,
        summary,
        method,
        candidates=candidates,
        last_right=right,
        first_wrong=wrong,
        probes=tuple(probes),
    )


def _names(snapshots: Sequence[Snapshot]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(name for s in snapshots for name in (*s.together_with, s.name)))
