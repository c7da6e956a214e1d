"""Search a program's steps for the fewest that still fail."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, islice
from typing import TypeVar

from kit.analysis.bisect.good import Setup
from kit.analysis.reduce.slicing import Slicer
from kit.core.outcome import Outcome
from kit.core.program import Program
from kit.execution.parallel import cores, in_parallel

T = TypeVar("T")
Test = Callable[[Program], bool]
FEW_STEPS = 6
NEIGHBOURHOODS = (1, 2, 4, 8)


def first_that(holds: Callable[[T], bool], candidates: Iterable[T]) -> T | None:
    """The earliest candidate that holds, trying as many at once as there are cores."""
    remaining = iter(candidates)
    while batch := list(islice(remaining, cores())):
        answers: dict[int, bool] = {}
        with in_parallel([partial(holds, candidate) for candidate in batch]) as results:
            for position, answer in results:
                answers[position] = answer
                first = next((p for p in range(len(batch)) if answers.get(p) is not False), None)
                if first is not None and answers.get(first):
                    return batch[first]
    return None


def watch(slicer: Slicer, bad: Setup, failure: Outcome) -> tuple[bool, int | None]:
    """With every value made an output: whether the failure shows, and the first wrong step."""
    if not (watched := slicer.part(slicer.steps, slicer.watched)):
        return False, None
    seen = bad.check(watched)
    if seen.verdict == failure.verdict and seen.signature != failure.signature:
        return True, None  # a second fault of that kind stands in front of it
    wrong = [
        name for name, mask in zip(slicer.watched, seen.mismatches, strict=False) if mask.any()
    ]
    # A wrong value that does not reach an output is another bug, brought out by the watching.
    if not failure._recurs_in(seen) or (wrong and set(wrong).isdisjoint(slicer.graph.outputs)):
        return False, None
    return True, slicer.producer[wrong[0]] if wrong else None


def narrow(
    slicer: Slicer, fails: Test, suspect: int | None = None
) -> Iterator[tuple[Sequence[int], Program]]:
    """Ever smaller failing parts: each as its steps and its program."""

    def part_fails(candidate: tuple[Sequence[int], Program]) -> bool:
        return fails(candidate[1])

    steps: Sequence[int] = slicer.steps
    likely = () if suspect is None else _around(slicer, suspect)
    while found := first_that(
        part_fails, ((part, p) for part in chain(likely, _parts(steps)) if (p := slicer.part(part)))
    ):
        steps, likely = found[0], ()
        yield found
    outputs = slicer.leaving(steps)
    while len(outputs) > 1:
        half = len(outputs) // 2
        fewer = [outputs[:half], outputs[half:]]
        parts = ((names, p) for names in fewer if (p := slicer.part(steps, names)))
        if not (kept := first_that(lambda candidate: fails(candidate[1]), parts)):
            break
        outputs = kept[0]
        yield steps, kept[1]


def _around(slicer: Slicer, suspect: int) -> Iterator[Sequence[int]]:
    """The suspect with ever more of the steps that feed it, which a compiler may have fused in."""
    nearest = [suspect]
    for step in nearest:
        feeding = (slicer.producer.get(name) for name in slicer.graph.nodes[step].inputs)
        nearest += dict.fromkeys(
            s for s in feeding if s is not None and s in slicer.steps and s not in nearest
        )
        if len(nearest) >= NEIGHBOURHOODS[-1]:
            break
    for size in dict.fromkeys(min(size, len(nearest)) for size in NEIGHBOURHOODS):
        if size < len(slicer.steps):
            yield sorted(nearest[:size])


def _parts(steps: Sequence[int]) -> Iterator[Sequence[int]]:
    """Small windows first, since they are the quickest to compile; then all but a chunk."""
    count = len(steps)
    for pieces in (8, 4, 2) if count > FEW_STEPS else ():
        stride = -(-count // pieces)
        # A bug's ops are usually neighbours, so windows overlap in order not to part them.
        size = stride + max(2, stride // 4)
        if stride > 1:
            yield from (
                steps[start : start + size] for start in range(0, count - size + stride, stride)
            )
    chunk = count // 2
    while chunk:
        # The ends first: a chunk from the middle parts ops that a bug needs together.
        starts = sorted(range(0, count, chunk), key=lambda start: 0 < start < count - chunk)
        yield from ([*steps[:start], *steps[start + chunk :]] for start in starts)
        chunk //= 2
