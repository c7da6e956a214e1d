"""Search a program's steps for the fewest that still fail."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import islice
from typing import TypeVar

from kit.analysis.parallel import cores, in_parallel
from kit.analysis.slicing import Slicer
from kit.programs.program import Program

T = TypeVar("T")
Test = Callable[[Program], bool]
FEW_STEPS = 6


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


def narrow(slicer: Slicer, fails: Test) -> Iterator[tuple[Sequence[int], Program]]:
    """Ever smaller failing parts: each as its steps and its program."""

    def part_fails(candidate: tuple[Sequence[int], Program]) -> bool:
        return fails(candidate[1])

    steps: Sequence[int] = slicer.steps
    while found := first_that(
        part_fails, ((part, p) for part in _parts(steps) if (p := slicer.part(part)))
    ):
        steps = found[0]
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
        yield from ([*steps[:start], *steps[start + chunk :]] for start in range(0, count, chunk))
        chunk //= 2
