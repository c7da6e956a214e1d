"""Tell a renumbered value from a changed operand.

Lines are aligned with their value names masked. Aligned definitions then say which old value
became which new one, and an aligned line whose operands break that pairing has really changed.

A large module has some 100,000 names, so they are handled as arrays. A value is known by the
position, among all the names in the text, of the one that defines it.
"""

import re
from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Sequence
from itertools import count

import numpy as np
from numpy.typing import NDArray

from kit.core.language import Language

MASK = "\0"
# What follows the name of a result, a loop variable or an attribute alias.
_ASSIGNED = (" = ", ") = ", ") in (")

Opcode = tuple[str, int, int, int, int]
Indices = NDArray[np.intp]


def mask(text: str, language: Language) -> str:
    return re.sub(language.value_name, MASK, text)


class Names:
    """The names in a text, resolved to values, since regions reuse them."""

    def __init__(self, lines: Sequence[str], language: Language) -> None:
        parts = re.split(f"({language.value_name})", "\n".join(lines).replace(MASK, "\ufffd"))
        self.names, following = parts[1::2], parts[2::2]
        self.masked = list(map(str.strip, MASK.join(parts[::2]).split("\n"))) if lines else []
        self.line_starts = np.cumsum([0, *(line.count(MASK) for line in self.masked)])
        identity, distinct_names = _numbered(self.names)
        kinds, distinct_texts = _numbered(following)

        def followed_by(test: Callable[[str], bool]) -> NDArray[np.bool_]:
            return np.fromiter(map(test, distinct_texts), bool)[kinds]

        positions = np.arange(len(identity))
        labels = np.array([name[0] == "^" for name in distinct_names], bool)[identity]
        # In `%a, %b = ...` it is the end of the list that says what all its names are.
        list_ends = np.where(followed_by(", ".__eq__), len(positions) - 1, positions)
        list_ends = np.minimum.accumulate(list_ends[::-1])[::-1]
        assigned = followed_by(lambda text: text.startswith(_ASSIGNED))[list_ends]
        self.defines = (assigned | followed_by(lambda text: text[:1] == ":")) & ~labels
        # A label is used before it is defined, so it is known by its name within its function.
        opens = followed_by(lambda text: bool(re.search(language.function_start, text)))
        identity = identity + labels * (np.cumsum(opens) - opens + 1) * len(identity)
        order = np.argsort(identity, kind="stable")
        fresh = self.defines[order] | (np.diff(identity[order], prepend=-1) != 0)
        self.values = np.empty_like(order)
        self.values[order] = order[np.maximum.accumulate(np.where(fresh, positions, 0))]
        undefined = (self.values == positions) & ~self.defines & ~labels
        self.free = {self.names[position]: position for position in np.flatnonzero(undefined)}

    def on_lines(self, start: int, end: int) -> Indices:
        return np.arange(self.line_starts[start], self.line_starts[end])


def changed_operands(old: Names, new: Names, opcodes: Sequence[Opcode]) -> set[int]:
    """The old line numbers, among aligned lines, that use a different value than they did."""
    equal = [opcode for opcode in opcodes if opcode[0] == "equal"]
    a = _joined([old.on_lines(i1, i2) for _, i1, i2, _, _ in equal])
    b = _joined([new.on_lines(j1, j2) for _, _, _, j1, j2 in equal])
    pairing = _Pairing(len(old.names), len(new.names))
    pairing.add(a[old.defines[a]], b[old.defines[a]])
    moved = list(_moved(old, new, opcodes))
    here = _joined([old.on_lines(i, i + 1) for i, _ in moved])
    there = _joined([new.on_lines(j, j + 1) for _, j in moved])
    pairing.add(here[old.defines[here]], there[old.defines[here]])
    for tag, i1, i2, j1, j2 in opcodes:
        if tag == "replace":  # an op that was rewritten in place gives the same value
            olds, news = old.on_lines(i1, i2), new.on_lines(j1, j2)
            olds = olds[old.defines[olds] & (pairing.forward[olds] < 0)]
            news = news[new.defines[news] & (pairing.backward[news] < 0)]
            if len(olds) == len(news):
                pairing.forward[olds], pairing.backward[news] = news, olds
    # In a fragment, a value defined outside it is known by its name, unless numbers have shifted.
    shifted = old.free.keys() != new.free.keys()
    for side, other, partners in ((old, new, pairing.forward), (new, old, pairing.backward)):
        for name, position in side.free.items():
            if name.startswith("%") and not (shifted and name[1:].isdecimal()):
                partners[position] = other.free.get(name, len(other.names))
    # Values that are still unpaired are paired at their first aligned use.
    pairing.add(old.values[a], new.values[b])
    broken = a[pairing.forward[old.values[a]] != new.values[b]]
    return set((np.searchsorted(old.line_starts, broken, "right") - 1).tolist())


class _Pairing:
    def __init__(self, olds: int, news: int) -> None:
        self.forward, self.backward = np.full(olds, -1), np.full(news, -1)

    def add(self, olds: Indices, news: Indices) -> None:
        """Pair values that have no partner yet, each at its first chance."""
        free = (self.forward[olds] < 0) & (self.backward[news] < 0)
        olds, news = olds[free], news[free]
        first_old, first_new = (np.unique(side, return_index=True)[1] for side in (olds, news))
        first = np.intersect1d(first_old, first_new)
        self.forward[olds[first]], self.backward[news[first]] = news[first], olds[first]


def _numbered(texts: Sequence[str]) -> tuple[Indices, list[str]]:
    """Each text's place among the distinct ones, and those."""
    numbers = dict(zip(dict.fromkeys(texts), count()))
    return np.fromiter(map(numbers.__getitem__, texts), np.intp, len(texts)), list(numbers)


def _joined(parts: Sequence[Indices]) -> Indices:
    return np.concatenate([np.empty(0, np.intp), *parts])


def _moved(old: Names, new: Names, opcodes: Sequence[Opcode]) -> Iterator[tuple[int, int]]:
    """Lines that were removed in one place and added in another."""
    changes = [opcode for opcode in opcodes if opcode[0] != "equal"]
    added: dict[str, deque[int]] = defaultdict(deque)
    for _, _, _, j1, j2 in changes:
        for j in range(j1, j2):
            added[new.masked[j]].append(j)
    for _, i1, i2, _, _ in changes:
        yield from (
            (i, same.popleft()) for i in range(i1, i2) if (same := added.get(old.masked[i]))
        )
