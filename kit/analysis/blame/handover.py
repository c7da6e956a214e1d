"""Find the pass after which a program is first wrong, by letting a good compiler finish it.

Resuming in the middle of a pipeline is not something that compilers promise, and it can itself
give wrong values. So `right` is taken at its word, but `wrong` only counts if the good compiler's
own IR from the same point, finished in the same way, comes out right.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, partial

from rapidfuzz.distance import Indel

from kit.analysis.bisect.edges import find_edge
from kit.analysis.blame.result import SnapshotProbe
from kit.analysis.check.bug import Bug
from kit.analysis.check.reference import pinned
from kit.analysis.trace import record_trace
from kit.compilers.capabilities import Resuming, Resumption, require
from kit.compilers.registry import open_build
from kit.core.errors import Failure
from kit.core.predicate import Answer
from kit.core.progress import Listener
from kit.core.setup import Setup
from kit.execution.job import Job
from kit.execution.parallel import cores, gather
from kit.ir.diff import Diff
from kit.ir.trace import Snapshot, Trace

PROBE_BUDGET = 36
REPLAY_BUDGET = 60
PROBES_AT_ONCE = 3
# IR that was never meant to be resumed can hang a compiler, so a probe gets less time than a check.
LEAST_PROBE_SECONDS = 30
PROBE_SECONDS_PER_CHECK_SECOND = 5
_WORDS = {Answer.YES: "wrong", Answer.NO: "right", Answer.UNKNOWN: "no answer"}


class HandOver:
    """Hands snapshots of `trace`, which is the bug's, to the `good` setup."""

    def __init__(self, bug: Bug, good: Setup, trace: Trace, report: Listener) -> None:
        self._bug = replace(bug, program=pinned(bug.program, bug.setup, bug.outcome))
        self._good, self._trace, self._report = good, trace, report
        self._resumer = _resumer(good)
        self.answers: dict[int, Answer] = {}
        self.probes: list[SnapshotProbe] = []

    def search(self) -> tuple[int, int]:
        """The last snapshot proved right (-1 if none), and the first proved wrong (or the end)."""
        at_the_start = self._ask(0)
        if at_the_start is Answer.YES:
            return -1, 0
        low = 0 if at_the_start is Answer.NO else -1
        width = min(cores(), PROBES_AT_ONCE)
        return find_edge(low, self._reach(), self._ask_all, width=width, budget=PROBE_BUDGET)

    def replay(self, snapshots: Sequence[Snapshot]) -> Snapshot | None:
        """The pass that is wrong in the bad release and right in the good one, on the same IR."""
        bad, good = self._bug.setup, self._good
        if good.difference:
            return None  # it is the same release, with the same passes
        for snapshot in snapshots[:REPLAY_BUDGET]:
            self._report(f"replaying {snapshot.name}")
            theirs, ours = _replayed(good, snapshot), _replayed(bad, snapshot)
            if not theirs or not ours or not Diff(theirs, ours):
                continue
            mended = self._resumptions(theirs, self._trace)
            for finisher in (good, bad):
                for way, resumption in self._resumptions(ours, self._trace).items():
                    if (
                        way in mended
                        and self._finish(resumption, finisher) is Answer.YES
                        and self._finish(mended[way], finisher) is Answer.NO
                    ):
                        detail = (
                            f"run by {bad} it is wrong, run by {good} it is right; "
                            f"both finished by {finisher}, {way}"
                        )
                        probe = SnapshotProbe(snapshot.index, snapshot.name, "replayed", detail)
                        self.probes.append(probe)
                        return snapshot
        return None

    def _reach(self) -> int:
        """Other options of the same release can take over only before the target is fixed."""
        trace = self._trace
        if not self._good.difference:
            return len(trace)

        def is_too_late(positions: Sequence[int]) -> list[Answer]:
            ways = (self._resumptions(trace[position].text, trace) for position in positions)
            return [Answer.NO if each else Answer.YES for each in ways]

        return find_edge(0, len(trace), is_too_late)[1]

    def _ask_all(self, positions: Sequence[int]) -> list[Answer]:
        _ = self._counterparts  # traced once, before the threads need it
        return gather([partial(self._ask, position) for position in positions])

    def _ask(self, position: int) -> Answer:
        """Whether the bug is already in the IR of this snapshot."""
        snapshot = self._trace[position]
        self._report(f"handing snapshot {position} of {len(self._trace)} to {self._good}")
        answer, detail = Answer.UNKNOWN, "it cannot be resumed"
        for way, resumption in self._resumptions(snapshot.text, self._trace).items():
            result = self._finish(resumption, self._good)
            if result is Answer.UNKNOWN:
                continue
            if result is Answer.NO or self._control_is_right(position, way):
                answer, detail = result, f"finished by {self._good}, {way}"
                break
            detail = "wrong, but resuming here is not shown to work for correct IR either"
        self.answers[position] = answer
        self.probes.append(SnapshotProbe(position, snapshot.name, _WORDS[answer], detail))
        return answer

    def _control_is_right(self, position: int, way: str) -> bool:
        if position == 0:  # that is no resumption: it is how the good compiler always starts
            return True
        good_trace, counterparts = self._counterparts
        if position not in counterparts:
            return False
        control = self._resumptions(good_trace[counterparts[position]].text, good_trace).get(way)
        return control is not None and self._finish(control, self._good) is Answer.NO

    @cached_property
    def _counterparts(self) -> tuple[Trace, dict[int, int]]:
        """The good compiler's trace, and which of its snapshots stands where each of ours does."""
        trace = record_trace(self._bug.program, self._good, complete=True)
        if not trace:
            return trace, {}
        ours, theirs = ([snapshot.name for snapshot in side] for side in (self._trace, trace))
        counterparts = {}
        for tag, i1, i2, j1, j2 in Indel.opcodes(ours, theirs).as_list():
            for offset in range(i2 - i1):
                counterparts[i1 + offset] = j1 + offset if tag == "equal" else max(0, j2 - 1)
        return trace, counterparts

    def _resumptions(self, ir: str, trace: Trace) -> dict[str, Resumption]:
        return self._resumer.resumptions(ir, trace, retarget=bool(self._good.difference))

    def _finish(self, resumption: Resumption, finisher: Setup) -> Answer:
        options = finisher.options
        # In whole steps, so that the same probe has the same key in the cache.
        steps = round(
            PROBE_SECONDS_PER_CHECK_SECOND * self._bug.outcome.seconds / LEAST_PROBE_SECONDS
        )
        timeout = min(options.timeout, float(LEAST_PROBE_SECONDS * (1 + steps)))
        setup = finisher.with_options(flags=(*options.flags, *resumption.flags), timeout=timeout)
        program = replace(
            self._bug.program, format=resumption.format, source=resumption.ir.encode()
        )
        return self._bug.probe(program, setup).answer


def _resumer(setup: Setup) -> Resuming:
    return require(open_build(setup.toolchain), Resuming, setup.toolchain)


def _replayed(setup: Setup, snapshot: Snapshot) -> str | None:
    with Job(setup.options) as job:
        try:
            return _resumer(setup).replay(snapshot, job)
        except Failure:
            return None
