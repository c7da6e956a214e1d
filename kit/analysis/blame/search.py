"""Name the pass at fault, and say no more than was proved."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Unpack

from kit.analysis.bisect.good import Setup, find_witness, named_witness
from kit.analysis.blame.handover import HandOver, Probe
from kit.analysis.blame.locate import Location, locate
from kit.analysis.check.reference import pinned
from kit.analysis.trace import record_trace
from kit.compilers.registry import DEFAULT_BACKEND, DEFAULT_TOOLCHAIN, configure, select_one
from kit.core.display import Displayable
from kit.core.errors import KitError
from kit.core.options import Options
from kit.core.outcome import Outcome
from kit.core.program import Program
from kit.core.progress import Listener, progress
from kit.ir.diff import Diff
from kit.ir.trace import Snapshot

LARGE_BYTES, LARGE_NODES = 1024**2, 20


@dataclass(frozen=True, repr=False)
class Blame(Displayable):
    outcome: Outcome
    summary: str
    method: str = "none"  # detected, hand-over, replay, front-end or none
    pass_name: str | None = None
    candidates: tuple[str, ...] = ()
    good: str | None = None
    last_right: Snapshot | None = None  # for `detected`, the IR before the pass
    first_wrong: Snapshot | None = None
    probes: tuple[Probe, ...] = ()
    location: Location | None = None

    @property
    def diff(self) -> Diff | None:
        """What the pass did, or all that changed over the candidates."""
        before, after = self.last_right, self.first_wrong
        if not before or not after:
            return None
        if after.index == before.index + 1:
            return after.diff()
        titles = (f"last right: after {before.name}", f"first wrong: after {after.name}")
        return Diff(before.text, after.text, titles, after._trace._language)

    def to_json(self) -> dict[str, Any]:
        sides = {"last_right": self.last_right, "first_wrong": self.first_wrong}
        return {
            "pass": self.pass_name,
            "candidates": self.candidates,
            "method": self.method,
            "summary": self.summary,
            "good": self.good,
            **{
                key: getattr(self.outcome, key)
                for key in ("toolchain", "backend", "verdict", "signature", "emulated")
            },
            **{key: s and {"index": s.index, "pass": s.name} for key, s in sides.items()},
            "diff": None if (diff := self.diff) is None else str(diff),
            "location": self.location and self.location.to_json(),
            "probes": [vars(probe) for probe in self.probes],
        }

    def __repr__(self) -> str:
        location = f" {self.location!r}" if self.location else ""
        return self.summary + location + " The GPU was emulated." * self.outcome.emulated


def blame(
    program: Program,
    on: str = DEFAULT_TOOLCHAIN,
    backend: str = DEFAULT_BACKEND,
    *,
    good: str | None = None,
    where: bool = True,
    cache: bool = True,
    **options: Unpack[Options],
) -> Blame:
    """Find the guilty pass and, with `where`, the place in the model that first goes wrong."""
    toolchain = select_one(on)
    bad = Setup(toolchain, configure(toolchain, backend, options), cache)
    if good and select_one(good).compiler != toolchain.compiler:
        raise KitError(
            f"{good} cannot finish the IR of {toolchain}. Name a {toolchain.compiler} build."
        )
    with progress("Blaming") as report:
        report(f"checking {toolchain}")
        failure = bad.check(program)
        witness = (
            named_witness(program, bad, failure, good) if good and failure._at_run_time else None
        )
        return assign_blame(program, bad, failure, witness, where, report)


def assign_blame(
    program: Program,
    bad: Setup,
    failure: Outcome,
    witness: Setup | None,
    where: bool,
    report: Listener,
) -> Blame:
    if not failure.verdict.failed:
        return Blame(failure, f"There is nothing to blame: {failure!r}.")
    if bad.config.mode == "round-trip":
        return Blame(
            failure, "No pass runs in a round trip: the printer or the parser is at fault."
        )
    if not failure._at_run_time:
        return _detected(program, bad, failure)
    location, scope = None, ""
    if where and _is_large(program):
        # Each probe compiles the whole program, with its weights, so a small part is worth having.
        location, where = locate(program, bad, failure, witness, report), False
        part = location and bad.check(location.program)
        if (
            location
            and part
            and not (witness and part._recurs_in(witness.check(location.program)) is not False)
        ):
            program, failure, scope = location.program, part, " That is for this part of the model:"
    witness = witness or find_witness(program, bad, failure)
    if bad.config.mode == "passes":
        passes = bad.config.passes
        result = Blame(
            failure, f"Only {', '.join(passes)} ran before the finisher.", candidates=passes
        )
    elif witness:
        result = _handed_over(program, bad, failure, witness, report)
    else:
        result = Blame(
            failure,
            "No release, backend or opt level gets this program right, so no pass can be named. "
            "The fault is in what they share, most likely the front end, or in the reference.",
        )
    location = locate(program, bad, failure, witness, report) if where else location
    return replace(
        result,
        summary=result.summary + scope,
        good=str(witness) if witness else None,
        location=location,
    )


def _is_large(program: Program) -> bool:
    if program.format != "onnx":
        return False
    from kit.formats.onnx.source import count_nodes

    return len(program.source) > LARGE_BYTES or count_nodes(program.source) > LARGE_NODES


def _detected(program: Program, bad: Setup, failure: Outcome) -> Blame:
    trace = record_trace(program, bad.toolchain, bad.config, bad.cache)
    if trace.verdict != failure.verdict:
        return Blame(
            failure, f"With dumps on, the verdict is {trace.verdict}, so no pass can be named."
        )
    if not trace:
        return Blame(
            failure, f"The {failure.verdict} is in the front end, before any pass.", "front-end"
        )
    if not (name := trace.stopped_in):
        return Blame(failure, f"The {failure.verdict} was detected outside any pass.")
    before, after = (trace[-2], trace[-1]) if trace[-1].failed else (trace[-1], None)
    summary = f"The {failure.verdict} was detected in {name}. Its cause may be in an earlier pass."
    return Blame(failure, summary, "detected", name, (name,), last_right=before, first_wrong=after)


def _handed_over(
    program: Program, bad: Setup, failure: Outcome, good: Setup, report: Listener
) -> Blame:
    trace = record_trace(program, bad.toolchain, bad.config, bad.cache, complete=True)
    if not trace:
        return Blame(failure, f"The IR could not be traced: {trace.message}.")
    search = HandOver(pinned(program, bad.toolchain, bad.config), failure, bad, good, trace, report)
    low, high = search.search()
    proved_wrong = any(p.snapshot == high and p.answer == "wrong" for p in search.probes)
    # Gentler options skip later passes too, so with them only `right` is proof.
    if not proved_wrong or (good.difference and good.config.backend == bad.config.backend):
        high = len(trace)
    suspects = trace[max(low, 0) + 1 : high + 1]
    candidates = _names(suspects)
    result = Blame(
        failure,
        "",
        "hand-over",
        candidates=candidates,
        last_right=trace[low] if low >= 0 else None,
        first_wrong=trace[high] if high < len(trace) else None,
    )
    if high == 0:
        summary = f"The front end is at fault: even {good} is wrong on its IR, before any pass."
        result = replace(result, method="front-end", summary=summary)
    elif result.last_right and result.first_wrong and len(candidates) == 1:
        summary = (
            f"First wrong after {candidates[0]}: {good} finishes the IR before it rightly, "
            "and the IR after it wrongly."
        )
        result = replace(result, pass_name=candidates[0], summary=summary)
    elif guilty := search.replay(suspects):
        summary = (
            f"First wrong after {guilty.name}: on the same IR, that pass is wrong in {bad} "
            f"and right in {good}."
        )
        result = Blame(
            failure,
            summary,
            "replay",
            guilty.name,
            (guilty.name,),
            None,
            trace[guilty.index - 1],
            guilty,
        )
    else:
        result = replace(result, summary=_range(result))
    return replace(result, probes=tuple(sorted(search.probes, key=lambda probe: probe.snapshot)))


def _names(snapshots: Sequence[Snapshot]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(name for s in snapshots for name in (*s.together_with, s.name)))


def _range(result: Blame) -> str:
    right, wrong = result.last_right, result.first_wrong
    if not result.candidates:
        return (
            "The IR is right after the last pass, so the fault is in serialisation or the runtime."
        )
    start = (
        f"right after {right.name} (snapshot {right.index})" if right else "not shown to be right"
    )
    end = f"wrong after {wrong.name} (snapshot {wrong.index})" if wrong else "wrong when it runs"
    return f"The IR is {start} and {end}. That leaves {len(result.candidates)} candidate passes."
