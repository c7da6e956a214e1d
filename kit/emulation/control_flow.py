"""The order in which a wave works through a kernel's blocks.

Lanes that have diverged meet again if the lane earliest in this order always goes first. For
that, a block must follow all that lead to it, and a loop must be unbroken, so that lanes which
have left it wait for those still inside.
"""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from kit.emulation.errors import NotEmulatedError

Graph = Mapping[str, Sequence[str]]


class Place(NamedTuple):
    """A block, or the end of the loop that begins at that block."""

    block: str
    is_loop_end: bool = False


def wave_order(successors: Graph) -> list[Place]:
    """Order the blocks that can be reached from the first, and the ends of their loops."""
    blocks = _reverse_postorder(successors)
    rank = {block: index for index, block in enumerate(blocks)}
    loops = _loops(successors, rank)

    def key(place: Place) -> list[float]:
        enclosing = sorted(rank[top] for top, body in loops.items() if place.block in body)
        return [*enclosing, math.inf if place.is_loop_end else rank[place.block]]

    return sorted([*map(Place, blocks), *(Place(top, True) for top in loops)], key=key)


def _reverse_postorder(successors: Graph) -> list[str]:
    entry = next(iter(successors))
    finished, seen, path = [], {entry}, [entry]
    while path:
        unseen = next((block for block in successors[path[-1]] if block not in seen), None)
        if unseen is None:
            finished.append(path.pop())
        else:
            seen.add(unseen)
            path.append(unseen)
    return finished[::-1]


def _loops(successors: Graph, rank: Mapping[str, int]) -> dict[str, set[str]]:
    """The blocks of each loop, by the block at its top."""
    predecessors: dict[str, list[str]] = {block: [] for block in rank}
    for block in rank:
        for successor in successors[block]:
            predecessors[successor].append(block)
    loops: dict[str, set[str]] = {}
    for top in rank:
        pending = [block for block in predecessors[top] if rank[block] >= rank[top]]
        while pending:
            block, body = pending.pop(), loops.setdefault(top, {top})
            if rank[block] < rank[top]:
                raise NotEmulatedError("a loop with two entrances is not modelled")
            if block not in body:
                body.add(block)
                pending += predecessors[block]
    return loops
