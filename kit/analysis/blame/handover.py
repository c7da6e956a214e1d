"""Find the pass after which a program is first wrong, by letting a good compiler finish it.

Resuming in the middle of a pipeline is not something that compilers promise, and it can itself
give wrong values. So `right` is taken at its word, but `wrong` only counts if the good compiler's
own IR from the same point, finished in the same way, comes out right.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

from rapidfuzz.distance import Indel

from kit.analysis.bisect.edges import Answer, find_edge
from kit.analysis.bisect.good import Setup
from kit.analysis.check.check import measure
from kit.analysis.trace import record_trace
from kit.compilers.protocol import Handover
from kit.compilers.registry import open_compiler
from kit.core.errors import Failure, KitError
from kit.core.outcome import Outcome
from kit.core.program import Program
from kit.core.progress import Listener
from kit.execution.job import Job
from kit.execution.parallel import cores, gather
from kit.ir.diff import Diff
from kit.ir.trace import Snapshot, Trace

PROBE_BUDGET = 36
REPLAY_BUDGET = 60
_WORDS = {True: "wrong", False: "right", None: "no answer"}


@dataclass(frozen=True)
class Probe:
    snapshot: int
    name: str
    answer: str
    detail: str


@dataclass
class HandOver:
    program: Program  # with its inputs, expected values and signature fixed
    failure: Outcome
    bad: Setup
    good: Setup
    trace: Trace
    report: Listener
    probes: list[Probe] = field(default_factory=list)

    def search(self) -> tuple[int, int]:
        """The last snapshot proved right (-1 if none), and the first proved wrong (or the end)."""
        if self._answer(0):
            return -1, 0
        low = 0 if self.probes[0].answer == _WORDS[False] else -1
        return find_edge(
            low, self._reach, self._answers, width=min(cores(), 3), budget=PROBE_BUDGET
        )

    def replay(self, snapshots: Sequence[Snapshot]) -> Snapshot | None:
        """The pass that is wrong in the bad release and right in the good one, on the same IR."""
        for snapshot in snapshots[:REPLAY_BUDGET] if not self.good.difference else ():
            self.report(f"replaying {snapshot.name}")
            theirs, ours = (self._replayed(side, snapshot) for side in (self.good, self.bad))
            if not theirs or not ours or not Diff(theirs, ours):
                continue
            for finisher in (self.good, self.bad):
                mended = self._handovers(theirs, self.trace)
                for way, handover in self._handovers(ours, self.trace).items():
                    if (
                        way in mended
                        and self._finish(handover, finisher)
                        and self._finish(mended[way], finisher) is False
                    ):
                        detail = (
                            f"run by {self.bad} it is wrong, run by {self.good} it is right; "
                            f"both finished by {finisher}, {way}"
                        )
                        self.probes.append(Probe(snapshot.index, snapshot.name, "replayed", detail))
                        return snapshot
        return None

    @cached_property
    def _reach(self) -> int:
        """Other options of the same release can take over only before the target is fixed."""
        if not self.good.difference:
            return len(self.trace)

        def too_late(positions: Sequence[int]) -> list[Answer]:
            return [not self._handovers(self.trace[p].text, self.trace) for p in positions]

        return find_edge(0, len(self.trace), too_late)[1]

    def _answers(self, positions: Sequence[int]) -> list[Answer]:
        self._counterparts  # noqa: B018  (traced once, before the threads need it)
        return gather([partial(self._answer, position) for position in positions])

    def _answer(self, position: int) -> Answer:
        snapshot = self.trace[position]
        self.report(f"handing snapshot {position} of {len(self.trace)} to {self.good}")
        answer, detail = None, "it cannot be resumed"
        for way, handover in self._handovers(snapshot.text, self.trace).items():
            result = self._finish(handover, self.good)
            if result is False or (result and self._control_is_right(position, way)):
                answer, detail = result, f"finished by {self.good}, {way}"
                break
            if result:
                detail = "wrong, but resuming here is not shown to work for correct IR either"
        self.probes.append(Probe(position, snapshot.name, _WORDS[answer], detail))
        return answer

    def _control_is_right(self, position: int, way: str) -> bool:
        if position == 0:  # that is no resumption: it is how the good compiler always starts
            return True
        good_trace, counterparts = self._counterparts
        if position not in counterparts:
            return False
        control = self._handovers(good_trace[counterparts[position]].text, good_trace).get(way)
        return control is not None and self._finish(control, self.good) is False

    @cached_property
    def _counterparts(self) -> tuple[Trace, dict[int, int]]:
        """The good compiler's trace, and which of its snapshots stands where each of ours does."""
        good = self.good
        trace = record_trace(self.program, good.toolchain, good.config, good.cache, complete=True)
        ours, theirs = ([snapshot.name for snapshot in side] for side in (self.trace, trace))
        counterparts = {}
        for tag, i1, i2, j1, j2 in Indel.opcodes(ours, theirs).as_list() if trace else ():
            for offset in range(i2 - i1):
                counterparts[i1 + offset] = j1 + offset if tag == "equal" else max(0, j2 - 1)
        return trace, counterparts

    def _handovers(self, ir: str, trace: Trace) -> dict[str, Handover]:
        compiler = open_compiler(self.good.toolchain)
        return compiler.handovers(ir, trace, retarget=bool(self.good.difference))

    def _finish(self, handover: Handover, finisher: Setup) -> Answer:
        """True if the failure shows, False if the result is right."""
        config = finisher.config
        # IR that was never meant to be resumed can hang a compiler.
        timeout = min(config.timeout, 30 * (1 + round(self.failure.seconds / 6)))
        config = replace(config, flags=(*config.flags, *handover.flags), timeout=timeout)
        program = replace(self.program, format=handover.format, source=handover.ir.encode())
        try:
            outcome = measure(program, finisher.toolchain, config, finisher.cache)
        except KitError:  # such as a weight that the dump did not keep
            return None
        return self.failure._recurs_in(outcome)

    def _replayed(self, side: Setup, snapshot: Snapshot) -> str | None:
        with Job(side.config) as job:
            try:
                return open_compiler(side.toolchain).replay(snapshot, job)
            except Failure:
                return None
