"""Bisect the snapshots of a trace, in which kernels may be compiled one after another."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise

from kit.analysis.bisect.edges import find_edge
from kit.core.predicate import Answer
from kit.execution.parallel import cores, gather

PROBE_BUDGET = 36
PROBES_TO_RULE_OUT = 12  # for one of several stretches, before going on to the next
PROBES_IN_ALL = 150
PROBES_AT_ONCE = 3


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


def stretches(end: int, kernels: Mapping[range, str], only: str | None = None) -> list[range]:
    """Positions 1 to `end`, cut at each kernel. With `only`, no other kernel and nothing later."""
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
    """A no inside a kernel clears the earlier passes of that kernel, and no other kernel's."""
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
    for stretch in searched:
        low, high = stretch.start - 1, stretch.stop
        if len(searched) > 1 and len(answers) < PROBES_IN_ALL:
            [at_the_end] = ask_all([stretch[-1]])
            if at_the_end is Answer.UNKNOWN:
                low, high = find_edge(low, high, ask_all, width=width, budget=PROBES_TO_RULE_OUT)
            elif at_the_end is Answer.NO:
                low = stretch[-1]
            else:
                high = stretch[-1]
        if len(searched) == 1 or high < stretch.stop:
            low, high = find_edge(low, high, ask_all, width=width, budget=PROBE_BUDGET)

        is_kernel, has_yes = stretch.start in in_kernels, high < stretch.stop
        if low >= stretch.start:
            last_no = low
            suspects = [each for each in suspects if is_kernel and each in in_kernels]
        if is_kernel and has_yes:
            suspects = [each for each in suspects if each not in in_kernels]
        suspects += range(low + 1, min(high + 1, stretch.stop))
        if has_yes:
            return Edge(last_no, high, tuple(suspects))
    return Edge(last_no, None, tuple(suspects))
