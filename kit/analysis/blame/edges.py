"""The search for the first snapshot of a trace that has the bug. Strategies supply the test."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise

from kit.analysis.bisect.edges import find_edge
from kit.analysis.blame.result import WORDS, SnapshotProbe
from kit.core.predicate import Answer
from kit.execution.parallel import cores, gather
from kit.ir.trace import Snapshot, Trace

PROBE_BUDGET = 36
PROBES_TO_RULE_OUT = 12  # for one of several segments, before going on to the next
PROBES_IN_ALL = 150
PROBES_AT_ONCE = 3
LONGEST_STEP = 8
UNKNOWN_IN_A_ROW = 5  # after so many, the IR is taken to have left what the test can judge

# Whether a snapshot has the bug, and how that was found.
SnapshotTest = Callable[[Snapshot], tuple[Answer, str]]


@dataclass(frozen=True)
class Edge:
    """Where answers turn from no to yes."""

    last_no: int | None
    first_yes: int | None
    suspects: tuple[int, ...]  # the snapshots whose pass may have turned them

    @property
    def position(self) -> int | None:
        """That of the one pass before which the answer is no, and after which it is yes."""
        is_sharp = self.last_no is not None and len(self.suspects) == 1
        return self.first_yes if is_sharp else None


class SnapshotSearch:
    """Tests each snapshot at most once, and keeps what was found."""

    def __init__(self, trace: Trace, test: SnapshotTest) -> None:
        self._trace, self._test = trace, test
        self.results: dict[int, tuple[Answer, str]] = {}

    def ask(self, position: int) -> Answer:
        if position not in self.results:
            self.results[position] = self._test(self._trace[position])
        return self.results[position][0]

    @property
    def probes(self) -> list[SnapshotProbe]:
        return [
            SnapshotProbe(position, self._trace[position].name, WORDS[answer], detail)
            for position, (answer, detail) in self.results.items()
        ]

    def between(self, low: int, high: int) -> Edge:
        """Bisect from a snapshot that is right to one that is wrong, or to the trace's end."""
        low, high = find_edge(
            low, high, lambda some: list(map(self.ask, some)), budget=PROBE_BUDGET
        )
        end = len(self._trace)
        return Edge(low, high if high < end else None, tuple(range(low + 1, min(high + 1, end))))

    def by_kernel(self, searched: Sequence[range], kernels: Iterable[range]) -> Edge:
        return find_first_yes(self.ask, searched, kernels)

    def from_the_start(self) -> Edge:
        """Take steps that grow while the answer is no, for a test that knows only the early IR."""
        end = len(self._trace)
        last_no, first_yes, position, step, unknown = None, None, 0, 1, 0
        while position < (end if first_yes is None else first_yes) and unknown < UNKNOWN_IN_A_ROW:
            answer = self.ask(position)
            if answer is Answer.NO:
                last_no, step, unknown = position, min(2 * step, LONGEST_STEP), 0
                position += step if position + step < (first_yes or end) else 1
                continue
            if answer is Answer.YES:
                first_yes = position
            if step > 1 and last_no is not None and position > last_no + 1:
                position = last_no
            else:
                unknown += answer is Answer.UNKNOWN
            position, step = position + 1, 1
        stop = end if first_yes is None else first_yes + 1
        return Edge(last_no, first_yes, tuple(range((last_no or 0) + 1, stop)))


def segments(end: int, kernels: Mapping[range, str], only: str | None = None) -> list[range]:
    """Return positions 1 to `end`, cut at each kernel. With `only`, no other one, nor any later."""
    cuts = {1, end, *(n for kernel in kernels for n in (kernel.start, kernel.stop) if n < end)}
    found = [range(start, stop) for start, stop in pairwise(sorted(cuts))]
    if only not in kernels.values():
        return found
    last = max(kernel.start for kernel, name in kernels.items() if name == only)
    others = {kernel.start for kernel, name in kernels.items() if name != only}
    return [each for each in found if each.start <= last and each.start not in others]


def find_first_yes(
    ask: Callable[[int], Answer], searched: Sequence[range], kernels: Iterable[range] = ()
) -> Edge:
    """Bisect each segment in turn. A no inside a kernel clears no other kernel's passes."""
    answers: dict[int, Answer] = {}

    def ask_all(positions: Sequence[int]) -> list[Answer]:
        new = [position for position in positions if position not in answers]
        answers.update(zip(new, gather([partial(ask, each) for each in new]), strict=True))
        return [answers[position] for position in positions]

    if ask_all([0, searched[0][-1]] if len(searched) > 1 else [0])[0] is Answer.YES:
        return Edge(None, 0, ())
    last_no = 0 if answers[0] is Answer.NO else None
    suspects: list[int] = []
    in_kernels: set[int] = {position for kernel in kernels for position in kernel}
    width = min(cores(), PROBES_AT_ONCE)
    for segment in searched:
        low, high = segment.start - 1, segment.stop
        if len(searched) > 1 and len(answers) < PROBES_IN_ALL:
            [at_the_end] = ask_all([segment[-1]])
            if at_the_end is Answer.UNKNOWN:
                low, high = find_edge(low, high, ask_all, width=width, budget=PROBES_TO_RULE_OUT)
            elif at_the_end is Answer.NO:
                low = segment[-1]
            else:
                high = segment[-1]
        if len(searched) == 1 or high < segment.stop:
            low, high = find_edge(low, high, ask_all, width=width, budget=PROBE_BUDGET)

        is_kernel, has_yes = segment.start in in_kernels, high < segment.stop
        if low >= segment.start:
            last_no = low
            suspects = [each for each in suspects if is_kernel and each in in_kernels]
        if is_kernel and has_yes:
            suspects = [each for each in suspects if each not in in_kernels]
        suspects += range(low + 1, min(high + 1, segment.stop))
        if has_yes:
            return Edge(last_no, high, tuple(suspects))
    return Edge(last_no, None, tuple(suspects))
