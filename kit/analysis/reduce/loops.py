"""Find the iteration of a loop that has the bug, and make it a program without the loop."""

from dataclasses import replace
from functools import cache

import numpy as np

from kit.analysis.reduce.narrowing import Part, Test
from kit.analysis.reduce.slicing import Slicer
from kit.core.errors import Failure
from kit.core.graph import Edit, Editor
from kit.core.program import Program

MOST_ITERATIONS = 2**20


def one_iteration(
    slicer: Slicer, editor: Editor, loop: Edit, has_bug: Test
) -> tuple[Slicer, Part] | None:
    """The loop's body, fed with what the iterations before the first wrong one should have left.

    The slicer is that of the program in which the body follows the shortened loop.
    """

    @cache
    def limited(count: int, then_once_more: bool = False) -> Program | None:
        edit = replace(loop, detail=(count, then_once_more))
        source = editor.edited(slicer.program.source, [edit])
        return slicer.with_reference(slicer.with_source(source)) if source else None

    def shows_within(count: int) -> bool:
        return (program := limited(count)) is not None and has_bug(program)

    low, high = 0, 1
    while not shows_within(high):
        if high >= MOST_ITERATIONS or _has_ended(limited(high), limited(4 * high)):
            return None
        low, high = high, 4 * high
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (low, middle) if shows_within(middle) else (middle, high)

    if not (peeled := limited(low, True)):
        return None
    try:
        inner = slicer.of(peeled)
    except Failure:
        return None
    nodes = inner.graph.nodes
    shortened = next(n for n in range(loop.node or 0, len(nodes)) if nodes[n].has_body)
    steps = [step for step in inner.steps if step != shortened]
    part = inner.part(steps, inner.graph.outputs)
    return (inner, Part(steps, part)) if part and has_bug(part) else None


def have_same_outputs(first: Program, second: Program) -> bool:
    if first.expected is None or second.expected is None:
        return False
    return all(
        a.shape == b.shape and np.allclose(a.astype(complex), b.astype(complex), equal_nan=True)
        for a, b in zip(first.expected, second.expected, strict=True)
    )


def _has_ended(shorter: Program | None, longer: Program | None) -> bool:
    return not shorter or not longer or have_same_outputs(shorter, longer)
