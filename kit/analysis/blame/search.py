"""Name the pass at fault, and say no more than was proved."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from kit.analysis.baseline import with_baseline
from kit.analysis.bisect.good import find_good, named_good
from kit.analysis.blame.compile_failures import find_cause, where_detected
from kit.analysis.blame.costly_passes import with_costly_passes
from kit.analysis.blame.cures import cures
from kit.analysis.blame.locate import locate
from kit.analysis.blame.regressions import blame_regression
from kit.analysis.blame.replaying import isolated
from kit.analysis.blame.result import Blame, Finding, Location, Method
from kit.analysis.blame.rewrites import failing_rewrite, first_wrong_rewrite
from kit.analysis.blame.unoptimised import Unoptimised
from kit.analysis.blame.wrong_results import find_first_wrong
from kit.analysis.check.bug import Bug
from kit.analysis.check.check import run_check
from kit.analysis.request import as_requested
from kit.analysis.rewrites import PassSteps
from kit.analysis.trace import record_trace
from kit.compilers.capabilities import LeavingOut, Resuming, Rewriting, Tracing, require
from kit.compilers.registry import DEFAULT_TOOLCHAIN, configure, open_build, select, select_one
from kit.core.errors import KitError, Unsupported, Verdict
from kit.core.lit import MISMATCH
from kit.core.predicate import AnyFailure
from kit.core.program import Program
from kit.core.progress import Listener, progress
from kit.core.setup import Setup
from kit.execution.parallel import gather

LARGE_BYTES, LARGE_NODES = 1024**2, 20
LARGE_BYTES_TO_LEAVE_OUT = 16 * 1024**2
_SETTLED = (Method.INTERPRETER, Method.UNOPTIMISED, Method.FRONT_END)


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
    """Find the guilty pass and, with `where`, the place in the model that first goes wrong.

    With `metric`, the question is what made the program worse than it is on `good`.
    """
    program, backend, options = as_requested(program, backend, options)
    toolchain = select_one(on)
    setup = configure(toolchain, backend, options, cache)
    if good and select_one(good).compiler != toolchain.compiler:
        raise KitError(
            f"{good} cannot finish the IR of {toolchain}. Name a {toolchain.compiler} build."
        )
    with progress("Blaming") as report:
        setup = with_baseline(program, setup, good)
        report(f"checking {toolchain}")
        outcome = run_check(program, setup)
        if not (bug := Bug.seen_in(program, setup, outcome, AnyFailure())):
            lack = "There is nothing to blame" if outcome.holds else "It is not known if it fails"
            return Blame(outcome, f"{lack}: {outcome!r}.")
        finisher = named_good(bug, good, briefly=True) if good else None
        return assign_blame(bug, finisher, where, report, rewrite=True)


def assign_blame(
    bug: Bug, good: Setup | None, where: bool, report: Listener, rewrite: bool = False
) -> Blame:
    """With `rewrite`, go on into the guilty pass."""
    failure, options = bug.outcome, bug.setup.options
    if not failure.verdict.failed:
        return Blame(failure, f"No pass is named, since the kit sees no failure: {failure!r}.")
    if failure.verdict == Verdict.REGRESSED:
        return with_costly_passes(blame_regression(bug, where, report), bug, report)
    if options.mode == "round-trip":
        summary = "No pass runs in a round trip: the printer or the parser is at fault."
        return Blame(failure, summary)
    if failure.signature == MISMATCH:
        summary = "The test fails on the text that is printed, which no other build can finish."
        return Blame(failure, summary, candidates=options.passes)
    location, scope = None, ""
    where = where and failure.failed_at_run_time
    if where and _is_large(bug):
        # Each probe compiles the whole program, with its weights, so a small part is worth having.
        location, where = locate(bug, good, report), False
        if location and (part := _bug_in_part(bug, location, good)):
            bug, scope = part, " That is for the part of the model named next."

    report("dropping each flag")
    cured = cures(bug)
    if lack := _lacking(bug, Tracing):
        found, good = Finding(lack), good or find_good(bug)
    elif failure.failed_at_run_time:
        found, good = _at_run_time(bug, good, report)
    else:
        found, good = _in_compiling(bug, good, cured, report)
    last_steps: list[Callable[[], Any]] = [
        lambda: _with_rewrite(found, bug, report) if rewrite else found.blame,
        lambda: locate(bug, good, report) if where else location,
    ]
    result, location = gather(last_steps)
    blamed: Blame = result
    return replace(
        blamed,
        summary=result.summary + scope,
        good=str(good) if good else blamed.good,
        probes=tuple(sorted(result.probes, key=lambda probe: probe.snapshot)),
        location=location,
        cured_by_dropping=tuple(cured),
    )


def _at_run_time(bug: Bug, good: Setup | None, report: Listener) -> tuple[Finding, Setup | None]:
    """With the good setup, which is sought only if something needs it."""
    build, alone = open_build(bug.setup.toolchain), None
    if isinstance(build, LeavingOut) and (trace := record_trace(bug.program, bug.setup, True)):
        alone = Unoptimised(bug, build, trace, report).first_wrong(good)
        has_evaluator = bug.program.handler.reference_name(bug.program.source) is not None
        if has_evaluator and not isinstance(build, Resuming):
            return alone, good
    good = good or find_good(bug)
    lack = _lacking(bug, Resuming)
    if alone and (lack or alone.blame.method in _SETTLED):
        return alone, good
    found = Finding(lack) if lack else find_first_wrong(bug, good, report)
    if alone and not found.blame.proved_pass:
        return alone, good
    cure = alone.blame.cured_by_leaving_out if alone else ()
    return replace(found, blame=replace(found.blame, cured_by_leaving_out=cure)), good


def _in_compiling(
    bug: Bug, good: Setup | None, cured: dict[str, Setup], report: Listener
) -> tuple[Finding, Setup | None]:
    detected, trace = where_detected(bug)
    if not trace or trace.verdict != bug.outcome.verdict:
        return Finding(detected), good
    build = open_build(bug.setup.toolchain)
    # Each attempt that still hangs would cost the whole time limit.
    if isinstance(build, LeavingOut) and trace.verdict != Verdict.TIMEOUT:
        detected = Unoptimised(bug, build, trace, report).cause_of(detected)
    found = Finding(detected)
    if detected.proved_pass or _lacking(bug, Resuming):
        return found, good
    good = good or _good_for_an_error(bug, cured)
    found = find_cause(bug, good, detected, trace, report) if good else found
    if cured and good and _is_inconclusive(found.blame, bug.setup, good):
        nearest = next(iter(cured.values()))
        by_option = find_cause(bug, nearest, detected, trace, report)
        if by_option.blame.method == Method.OPTION:
            return by_option, nearest
    return found, good


def _good_for_an_error(bug: Bug, cured: dict[str, Setup]) -> Setup | None:
    """A release if there is one, and else the setup that differs least."""
    if bug.outcome.verdict == Verdict.TIMEOUT:
        # Each release that hangs too costs the whole time limit, so only the newest is tried.
        newest = bug.setup.on(select(bug.setup.toolchain.compiler)[-1])
        return newest if bug.probe(setup=newest, briefly=True).is_no else None
    good = find_good(bug)
    return good if good and not good.difference else next(iter(cured.values()), good)


def _is_inconclusive(blame: Blame, bad: Setup, good: Setup) -> bool:
    """Whether another release said too little, so that dropping an option is worth a search."""
    if good.difference or blame.proved_pass or blame.method == Method.FRONT_END:
        return False
    # An older release holds no fix, and may differ from this one for any number of reasons.
    return blame.method != Method.COMPARISON or good.toolchain.order < bad.toolchain.order


def _with_rewrite(found: Finding, bug: Bug, report: Listener) -> Blame:
    blame, guilty = found.blame, found.blame.first_wrong
    if found.has_bug and guilty:
        blame = replace(blame, pass_run=isolated(guilty, bug.setup))
    if not blame.pass_run or not isinstance(open_build(bug.setup.toolchain), Rewriting):
        return blame
    report(f"bisecting the rewrites of {blame.pass_name}")
    steps = PassSteps(blame.pass_run, bug.setup)
    if found.has_bug and guilty:
        rewrite = first_wrong_rewrite(steps, guilty, found.has_bug)
    else:
        rewrite = failing_rewrite(steps, blame.outcome.verdict)
    if not rewrite:
        return blame
    return replace(blame, rewrite=rewrite.pattern, rewrite_op=rewrite.op, rewrite_diff=rewrite.diff)


def _lacking(bug: Bug, capability: type[Tracing | Resuming]) -> Blame | None:
    toolchain = bug.setup.toolchain
    try:
        require(open_build(toolchain), capability, toolchain)
    except Unsupported as lack:
        return Blame(bug.outcome, f"No pass can be named, because {lack}.")
    return None


def _is_large(bug: Bug) -> bool:
    program = bug.program
    nodes = program.handler.count_nodes(program.source)
    if nodes is not None and isinstance(open_build(bug.setup.toolchain), LeavingOut):
        # That takes few probes, and in a part another pass may take over from the guilty one.
        return len(program.source) > LARGE_BYTES_TO_LEAVE_OUT
    return nodes is not None and (nodes > LARGE_NODES or len(program.source) > LARGE_BYTES)


def _bug_in_part(bug: Bug, location: Location, good: Setup | None) -> Bug | None:
    if good and not bug.probe(location.program, good).is_no:
        return None
    return replace(bug, program=location.program, outcome=bug.probe(location.program).outcome)
