"""Profile a program on a regressed build and on a good one, and find the greatest difference."""

from collections.abc import Iterator, Sequence
from statistics import median

from rapidfuzz.distance import Indel

from kit.analysis.blame.profile import PassTime, Profile, ProfiledKernel
from kit.compilers.measuring import Kernel, Profiling
from kit.compilers.registry import open_build
from kit.core.errors import Failure
from kit.core.measurement import Spent
from kit.core.program import Program
from kit.core.setup import Setup
from kit.execution.job import Job
from kit.execution.quiet import alone_on_the_machine
from kit.ir.assembly import inner_loop

KERNEL_SAMPLES = 3


def profile(program: Program, bad: Setup, good: Setup) -> Profile:
    """Return where the bad build loses time. It is empty unless the compiler can profile."""
    ours, theirs = open_build(bad.toolchain), open_build(good.toolchain)
    if not isinstance(ours, Profiling) or not isinstance(theirs, Profiling):
        return Profile()
    spent = bad.options.metric and bad.options.metric.spent
    with Job(bad.options) as our_job, Job(good.options) as their_job:
        if spent is Spent.IN_PASSES:
            with alone_on_the_machine():
                times = ours.pass_times(program, our_job), theirs.pass_times(program, their_job)
            return Profile(passes=_by_loss(*times))
        if spent is not Spent.IN_KERNELS or bad.options.mode != "compile":
            return Profile()
        slow = ours.compiled_kernels(program, our_job)
        fast = theirs.compiled_kernels(program, their_job)
        return Profile(kernels=_worst_pair(slow, fast, bad, good))


def _by_loss(bad: dict[str, float], good: dict[str, float]) -> tuple[PassTime, ...]:
    times = (PassTime(name, bad.get(name, 0), good.get(name, 0)) for name in bad | good)
    return tuple(sorted(times, key=lambda each: each.good - each.bad))


def _worst_pair(
    slow: list[Kernel], fast: list[Kernel], bad: Setup, good: Setup
) -> tuple[ProfiledKernel, ProfiledKernel] | None:
    """Return the two kernels that do the same work in both builds and are furthest apart."""
    if not slow or not fast:
        return None
    seconds = _times([*slow, *fast])
    is_timed = all(id(kernel) in seconds for kernel in (*slow, *fast))

    def weight(kernel: Kernel) -> float:
        return seconds[id(kernel)] if is_timed else len(kernel.assembly)

    def distance(group: tuple[Sequence[Kernel], Sequence[Kernel]]) -> float:
        if is_timed:
            return sum(map(weight, group[0])) - sum(map(weight, group[1]))
        return Indel.distance(*(_instructions(side) for side in group))

    ours, theirs = max(_counterparts(slow, fast), key=distance)
    # A kernel that the good build does without was fused into another there, or folded away.
    chosen = max(ours, key=weight), max(theirs or fast, key=weight)
    first, second = (
        ProfiledKernel(
            str(setup.toolchain),
            kernel.name,
            kernel.configuration,
            inner_loop(kernel.assembly),
            seconds[id(kernel)] if is_timed else None,
        )
        for kernel, setup in zip(chosen, (bad, good), strict=True)
    )
    return first, second


def _counterparts(
    slow: list[Kernel], fast: list[Kernel]
) -> Iterator[tuple[Sequence[Kernel], Sequence[Kernel]]]:
    """Kernels with one name in pairs, and those between two such pairs in groups."""
    names = ([kernel.unnumbered_name for kernel in side] for side in (slow, fast))
    i, j = 0, 0
    for block in Indel.opcodes(*names).as_matching_blocks():
        ours, theirs = slow[i : block.a], fast[j : block.b]
        if len(ours) == len(theirs):
            yield from (([a], [b]) for a, b in zip(ours, theirs, strict=True))
        elif ours:
            yield ours, theirs
        for offset in range(block.size):
            yield [slow[block.a + offset]], [fast[block.b + offset]]
        i, j = block.a + block.size, block.b + block.size


def _times(kernels: list[Kernel]) -> dict[int, float]:
    """Return each kernel's time by its `id`; none unless all can be timed."""
    samplers = {id(kernel): kernel.sample for kernel in kernels if kernel.sample}
    if len(samplers) < len(kernels):
        return {}
    try:
        with alone_on_the_machine():
            rounds = [
                {key: take() for key, take in samplers.items()} for _ in range(KERNEL_SAMPLES)
            ]
    except Failure:  # alone, a kernel runs on empty buffers, which it may not stand
        return {}
    return {key: median(each[key] for each in rounds) for key in samplers}


def _instructions(kernels: Sequence[Kernel]) -> list[str]:
    return [line.split()[0] for each in kernels for line in each.assembly.splitlines()]
