"""Find what a good release does differently, when no pass of the bad one is shown to be wrong.

That is so when a fix adds a pass, moves one, or chooses other tile sizes.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from kit.analysis.blame.edges import find_first_yes, segments
from kit.analysis.blame.finishing import Finisher, counterparts, kernels_of
from kit.analysis.check.bug import Bug
from kit.compilers.capabilities import Tracing, require
from kit.compilers.registry import open_build
from kit.core.predicate import Answer
from kit.core.progress import Listener
from kit.core.setup import Setup
from kit.ir.trace import Snapshot, Trace

MOST_CHANGED_PASSES = 3  # with more, naming one of them would be a guess
_CLEAN_UP = re.compile(r"canonicaliz|\bcse\b", re.I)


@dataclass(frozen=True)
class Difference:
    passes: tuple[str, ...]  # the one to name comes first
    sentence: str
    snapshot: Snapshot  # of either release
    is_in_the_pipeline: bool = False  # a pass was added or moved, and not only changed


class Comparison:
    """Compares two traces or, if the bad one stopped inside a kernel, that kernel's passes."""

    def __init__(
        self, bug: Bug, good: Setup, trace: Trace, good_trace: Trace, kernel: str | None
    ) -> None:
        self._bug, self._good = bug, good
        self._trace = good_trace
        self._kernels = kernels_of(self._trace, good)
        self._bad_trace, self._bad_kernels = trace, kernels_of(trace, bug.setup)
        self._kernel = kernel if kernel in self._kernels.values() else None
        self._ours, self._theirs = self._passes_on(self._kernel)
        self._stopped_in = trace.stopped_in

    def first_step_that_cures(self, report: Listener) -> Difference | None:
        """The good release's pass after which the bad release can finish the good one's IR."""
        trace, bad = self._trace, Finisher(self._bug, self._bug.setup)
        if not trace:
            return None

        own = self._bad_trace
        matching = counterparts(trace, self._good, own, bad.setup)

        def is_cured(position: int) -> Answer:
            """Answer whether the bad release compiles the good one's IR from this position.

            Resuming can itself avoid a bug, so the release must still fail on its own IR.
            """
            report(f"handing snapshot {position} of {self._good} to {bad.setup}")
            control = own[min(matching[position], len(own) - 1 - own[-1].failed)]
            for start, resumption in bad.resumptions(bad.text_of(trace[position]), trace).items():
                if (fails := bad.finish(resumption)) is Answer.YES:
                    return Answer.NO
                its_own = bad.resumptions(bad.text_of(control), own).get(start)
                if fails is Answer.NO and bad.finish(its_own) is Answer.YES:
                    return Answer.YES
            return Answer.UNKNOWN

        kernels = self._kernels
        edge = find_first_yes(is_cured, segments(len(trace), kernels, self._kernel), kernels)
        if edge.last_no is None or edge.first_yes is None:
            return None
        found = self._describe(trace[edge.first_yes])
        if not edge.position:
            suspects = (trace[n] for n in edge.suspects if not _CLEAN_UP.search(trace[n].name))
            changed = [each for each in map(self._describe, suspects) if each.is_in_the_pipeline]
            if not 0 < len(changed) <= MOST_CHANGED_PASSES:
                return None
            names = dict.fromkeys(name for each in changed for name in each.passes)
            found = replace(changed[0], passes=tuple(names))
        last = "that" if edge.position else trace[edge.first_yes].name
        cured = (
            f"{bad.setup} fails on the IR of {self._good} from before "
            f"{trace[edge.suspects[0]].name}, and compiles it from after {last}."
        )
        return replace(found, sentence=f"{found.sentence} {cured}".strip())

    def in_decisions(self) -> Difference | None:
        """Tile sizes and the like that the two chose differently for the failing kernel."""
        ours, theirs = _first_decisions(self._ours, self._bug.setup), None
        if self._kernel:
            theirs = _first_decisions(self._theirs, self._good)
        if not ours or not theirs:
            return None
        (snapshot, chosen), (_, better) = ours, theirs
        changes = [
            f"{name} {value} where {self._good} chooses {better[name]}"
            for name, value in chosen.items()
            if better.get(name, value) != value
        ]
        if not changes:
            return None
        sentence = f"For this kernel, {snapshot.name} chooses {'; '.join(changes)}."
        return Difference((snapshot.name,), sentence, snapshot)

    def _passes_on(self, kernel: str | None) -> tuple[list[Snapshot], list[Snapshot]]:
        """The bad and the good release's passes on that kernel; with None, all of them."""
        if kernel not in self._bad_kernels.values():
            return self._bad_trace[1:], self._trace[1:]
        ours, theirs = (
            [trace[n] for positions, name in kernels.items() if name == kernel for n in positions]
            for trace, kernels in (
                (self._bad_trace, self._bad_kernels),
                (self._trace, self._kernels),
            )
        )
        return ours, theirs

    def _describe(self, snapshot: Snapshot) -> Difference:
        """How a pass of the good release stands in the bad one."""
        name, good = snapshot.name, self._good
        owners = (own for positions, own in self._kernels.items() if snapshot.index in positions)
        ours, theirs = self._passes_on(next(owners, None))
        earlier = _without_clean_ups([s for s in theirs if s.index < snapshot.index])
        later = _without_clean_ups([s for s in theirs if s.index > snapshot.index])
        in_ours = _without_clean_ups(ours)
        if _CLEAN_UP.search(name):
            if not earlier or earlier[-1] not in in_ours:
                return Difference((name,), "", snapshot)
            sentence = f"{earlier[-1]} leaves IR that only {good} then cleans up, in {name}."
            return Difference((earlier[-1], name), sentence, snapshot, True)
        if name not in in_ours and name != self._stopped_in:
            reached = {*in_ours, self._stopped_in} - set(earlier)
            if self._stopped_in and reached.isdisjoint(later):
                # The bad release may have this pass too, after the one in which it stopped.
                return Difference((name,), "", snapshot)
            sentence = f"Only {good} changes the IR with {name}."
            return Difference((name,), sentence, snapshot, True)
        before = in_ours[: in_ours.index(name)] if name in in_ours else in_ours
        if moved := [each for each in before if each in later and each not in (*earlier, name)]:
            sentence = f"{good} runs {name} before {moved[-1]}, and {self._bug.setup} after it."
            return Difference((name, moved[-1]), sentence, snapshot, True)
        return Difference((name,), "", snapshot)


def _without_clean_ups(snapshots: Sequence[Snapshot]) -> list[str]:
    return [snapshot.name for snapshot in snapshots if not _CLEAN_UP.search(snapshot.name)]


def _first_decisions(
    snapshots: Sequence[Snapshot], setup: Setup
) -> tuple[Snapshot, dict[str, str]] | None:
    tracer = require(open_build(setup.toolchain), Tracing, setup.toolchain)
    return next(((s, chosen) for s in snapshots if (chosen := tracer.decisions(s))), None)
