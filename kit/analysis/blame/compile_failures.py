"""Search back from an error, crash or hang of the compiler for its cause."""

from dataclasses import replace

from kit.analysis.blame.comparison import Comparison, Difference
from kit.analysis.blame.edges import Edge
from kit.analysis.blame.handover import HandOver
from kit.analysis.blame.replaying import isolated, run_alone
from kit.analysis.blame.result import Blame, Finding, Method
from kit.analysis.check.bug import Bug
from kit.analysis.trace import record_trace
from kit.compilers.capabilities import PassRun
from kit.core.errors import Failure, Untested, Verdict
from kit.core.progress import Listener
from kit.core.setup import Setup
from kit.ir.diff import Diff
from kit.ir.trace import Snapshot, Trace


def where_detected(bug: Bug) -> tuple[Blame, Trace]:
    failure, trace = bug.outcome, record_trace(bug.program, bug.setup, complete=True)
    if trace.verdict != failure.verdict:
        summary = f"With dumps on, the verdict is {trace.verdict}, so no pass can be named."
        return Blame(failure, summary), trace
    if not trace:
        summary = f"The {failure.verdict} is in the front end, before any pass."
        return Blame(failure, summary, Method.FRONT_END), trace
    if not (name := trace.stopped_in):
        return Blame(failure, f"The {failure.verdict} was detected outside any pass."), trace
    before, after = (trace[-2], trace[-1]) if trace[-1].failed else (trace[-1], None)
    blame = Blame(
        failure,
        f"The {failure.verdict} was detected in {name}. Its cause may be in an earlier pass.",
        Method.DETECTED,
        name,
        (name,),
        last_right=before,
        first_wrong=after,
        detected_in=name,
        pass_run=isolated(trace, bug.setup),
    )
    return blame, trace


def find_cause(bug: Bug, good: Setup, detected: Blame, trace: Trace, report: Listener) -> Finding:
    """`detected` and `trace` are from `where_detected`."""
    if good.difference and (
        trace.verdict != Verdict.COMPILE_ERROR or good.backend != trace.backend
    ):
        # No option excuses a crash or a hang, and another backend has other passes.
        return Finding(detected)
    alone = None
    if detected.pass_run and not good.difference:
        alone = run_alone(detected.pass_run, good)
    if (
        detected.pass_run
        and isinstance(alone, str)
        and not _only_checks(detected.pass_run, alone, trace)
    ):
        summary = (
            f"The {trace.verdict} is caused by {detected.detected_in}: on the same IR, that pass "
            f"fails in {bug.setup} and works in {good}."
        )
        return Finding(replace(detected, method=Method.REPLAY, summary=summary))

    good_trace = record_trace(bug.program, good, complete=True)
    search = HandOver(bug, good, trace, good_trace, report)
    comparison = Comparison(bug, good, trace, good_trace, search.failing_kernel)
    edge = search.search()
    if edge.first_yes == 0:
        why = f"Even {good} fails on its IR, before any pass."
        found = Finding(_caused_by(detected, None, Method.FRONT_END, why))
    elif good.difference:
        found = _by_option(detected, trace, edge, good, search)
    elif guilty := search.replay(edge.suspects[::-1]):
        why = f"On the same IR, what it makes in {good} compiles, and in {bug.setup} it does not."
        if decisions := comparison.in_decisions():
            why += f" {decisions.sentence}" if decisions.passes == (guilty.name,) else ""
        blame = _caused_by(detected, guilty, Method.REPLAY, why)
        found = Finding(blame, search.test_at(guilty.index))
    else:
        fails_in_both = isinstance(alone, Failure) and not isinstance(alone, Untested)
        found = _by_comparison(detected, trace, edge, comparison, fails_in_both, search, report)
    return replace(found, blame=replace(found.blame, probes=tuple(search.probes)))


def _only_checks(run: PassRun, printed: str, trace: Trace) -> bool:
    """A pass that changes nothing in either release only verifies, and so cannot be the cause."""
    if trace.verdict != Verdict.COMPILE_ERROR or (trace[-1].failed and trace[-1].diff()):
        return False
    return not Diff(run.ir.partition("\n{-#")[0], printed, language=trace.language)


def _by_option(detected: Blame, trace: Trace, edge: Edge, good: Setup, search: HandOver) -> Finding:
    if edge.position is None:
        return Finding(detected)
    why = (
        f"{good} compiles the IR from before that pass, and no longer from after it. "
        "Either the pass is at fault, or it makes valid IR that later ones cannot handle."
    )
    blame = _caused_by(detected, trace[edge.position], Method.OPTION, why)
    return Finding(blame, search.test_at(edge.position))


def _by_comparison(
    detected: Blame,
    trace: Trace,
    edge: Edge,
    comparison: Comparison,
    fails_in_both: bool,
    search: HandOver,
    report: Listener,
) -> Finding:
    """`fails_in_both` says that the pass which complained does so in the good release too."""
    too_late = trace[edge.position] if edge.position else None
    is_right_to_the_end = edge.last_no is not None and not edge.suspects
    cure = comparison.first_step_that_cures(report)
    if cure and too_late and cure.passes == (too_late.name,):
        why = f"The good release compiles the IR from before it, and not after. {cure.sentence}"
        blame = _caused_by(detected, too_late, Method.HAND_OVER, why)
        return Finding(blame, search.test_at(too_late.index))
    if cure and is_right_to_the_end and cure.passes == (detected.detected_in,):
        summary = (
            f"The {trace.verdict} is caused by {detected.detected_in}: the good release compiles "
            f"the IR from just before it. {cure.sentence}"
        )
        return Finding(replace(detected, method=Method.HAND_OVER, summary=summary))
    if cure and (cure.is_in_the_pipeline or fails_in_both or not is_right_to_the_end):
        return Finding(_likely(detected, cure))

    decisions = comparison.in_decisions()
    if too_late:
        sentence = "The good release compiles the IR from before that pass, and not from after it."
        if decisions and decisions.passes == (too_late.name,):
            sentence += f" {decisions.sentence}"
        return Finding(_likely(detected, Difference((too_late.name,), sentence, too_late)))
    if decisions and decisions.snapshot.index in edge.suspects:
        return Finding(_likely(detected, decisions))
    if (fails_in_both or not is_right_to_the_end) and (order := comparison.in_order()):
        return Finding(_likely(detected, order))
    if fails_in_both and (divergence := comparison.first_divergence()):
        return Finding(_likely(detected, divergence))
    if edge.first_yes is not None:
        names = tuple(dict.fromkeys(trace[position].name for position in edge.suspects))
        summary = (
            f"The {trace.verdict} was detected in {detected.detected_in}. Its cause is earlier: "
            f"the good release fails too on the IR after {trace[edge.first_yes].name}. "
            f"That leaves {len(names)} candidate passes."
        )
        return Finding(
            Blame(
                detected.outcome,
                summary,
                Method.HAND_OVER,
                None,
                names,
                detected_in=detected.detected_in,
            )
        )
    return Finding(detected)


def _likely(detected: Blame, difference: Difference) -> Blame:
    blame = _caused_by(detected, difference.snapshot, Method.COMPARISON, "")
    summary = (
        f"{_detection(detected)} Its likely cause is {difference.passes[0]}, where the releases "
        f"part ways. {difference.sentence}"
    )
    return replace(
        blame, summary=summary, pass_name=difference.passes[0], candidates=difference.passes
    )


def _caused_by(detected: Blame, snapshot: Snapshot | None, method: Method, why: str) -> Blame:
    """With no snapshot, the cause is the front end."""
    verb = "goes back to" if method == Method.OPTION else "is caused by"
    cause = snapshot.name if snapshot else "the front end"
    return Blame(
        detected.outcome,
        f"{_detection(detected)} It {verb} {cause}. {why}",
        method,
        snapshot.name if snapshot else None,
        (snapshot.name,) if snapshot else (),
        last_right=snapshot.trace[snapshot.index - 1] if snapshot else None,
        first_wrong=snapshot,
        detected_in=detected.detected_in,
    )


def _detection(detected: Blame) -> str:
    where = f"in {detected.detected_in}" if detected.detected_in else "outside any pass"
    return f"The {detected.outcome.verdict} was detected {where}."
