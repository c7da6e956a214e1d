"""Find the iteration of a loop that has the bug, and make it a program without the loop."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache

import numpy as np

from kit.analysis.reduce.narrowing import Part, Test
from kit.analysis.reduce.slicing import Slicer
from kit.core.errors import Failure
from kit.core.graph import Edit, EditKind, Editor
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

    # Nodes move as others are deleted, so the loop is known by how many of its kind come first.
    ordinal = sum(node.has_body for node in slicer.graph.nodes[: loop.node])
    peeled = limited(low, True)
    with suppress(Failure):
        while peeled:
            inner = slicer.of(peeled)
            with_body = [n for n, node in enumerate(inner.graph.nodes) if node.has_body]
            steps = [step for step in inner.steps if step not in with_body[ordinal : ordinal + 1]]
            if (part := inner.part(steps, inner.graph.outputs)) and has_bug(part):
                return inner, Part(steps, part)
            # A test of the counter is a constant now, and a compiler treats that in other ways.
            peeled = next(branches_taken(inner, editor, with_body[ordinal + 1 :]), None)
    return None


def branches_taken(slicer: Slicer, editor: Editor, nodes: Collection[int]) -> Iterator[Program]:
    """The program with one of these nodes replaced by a region of it, where the result stays."""
    source = slicer.program.source
    edits = [edit for edit in editor.edits(source, [EditKind.REGION]) if edit.node in nodes]
    if not edits or not (whole := slicer.with_reference(slicer.with_source(source))):
        return
    for edit in edits:
        edited = editor.edited(source, [edit])
        taken = slicer.with_reference(slicer.with_source(edited)) if edited else None
        if taken and _have_same_outputs(whole, taken):
            yield taken


def _have_same_outputs(first: Program, second: Program) -> bool:
    if first.expected is None or second.expected is None:
        return False
    return all(
        a.shape == b.shape and np.allclose(a.astype(complex), b.astype(complex), equal_nan=True)
        for a, b in zip(first.expected, second.expected, strict=True)
    )


def _has_ended(shorter: Program | None, longer: Program | None) -> bool:
    return not shorter or not longer or _have_same_outputs(shorter, longer)
