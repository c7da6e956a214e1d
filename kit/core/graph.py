"""A program as a data-flow graph, which is all that reducing needs to know of a format."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from kit.core.values.arrays import Array, Arrays


@dataclass(frozen=True)
class Node:
    label: str
    inputs: tuple[str, ...]  # with the values that its nested regions or subgraphs use
    outputs: tuple[str, ...]


@dataclass(frozen=True)
class Cut:
    """A part of a graph. Inputs that the whole did not have stand for values computed outside."""

    nodes: Sequence[int]
    inputs: Sequence[str]
    outputs: Sequence[str]
    aliases: Mapping[str, str] = field(default_factory=dict)  # values to use in place of others


class Graph(Protocol):
    nodes: Sequence[Node]  # in execution order
    inputs: Sequence[str]
    outputs: Sequence[str]
    # The values that can be passed in or out, with their types. Others are made where needed.
    tensors: Mapping[str, str]

    def extract(self, cut: Cut, recorded: Mapping[str, Array]) -> tuple[bytes, Sequence[str]]:
        """The source of the part, and the inputs that it did not turn into constants."""

    def variations(self, inputs: Arrays | None) -> Iterator[tuple[bytes, Arrays | None]]:
        """Smaller forms of the whole, with inputs to match. They may be invalid."""


def smaller_sizes(sizes: set[int]) -> Iterator[tuple[int, int]]:
    """Ways to shrink one size wherever it occurs, so that dimensions which agreed still do."""
    for size in sorted(sizes, reverse=True):
        yield from ((size, new) for new in sorted({1, 2, size // 2}) if 0 < new < size)


def trimmed(array: Array, size: int, new: int) -> Array:
    """`array`, with each axis of length `size` cut down to `new`."""
    kept = [slice(new if extent == size else None) for extent in array.shape]
    return array[(*kept, ...)].copy()
