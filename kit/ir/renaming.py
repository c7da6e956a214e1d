"""Tell a renumbered value from a changed operand.

Lines are aligned with their value names masked. Aligned definitions then say which old value
became which new one, and an aligned line whose operands break that pairing has really changed.
"""

import re
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence

NAME = re.compile(r"%[\w$.-]+|\^bb\d+|#(?:map|set|loc)\d*\b")
# A result, a block or function argument, a loop variable, or an attribute alias.
_DEFINITION = re.compile(r"(?:%[\w$.-]+|^#\w+)(?=:|(?:, %[\w$.:-]+)*\)? (?:= |in \())")
_STARTS_FUNCTION = re.compile(r'\s*"?\w+\.(?:func|initializer)\b')

Value = tuple[int, int] | tuple[int, str]  # a definition's line and position; or (scope, name)
Opcode = tuple[str, int, int, int, int]


def mask(text: str) -> str:
    return NAME.sub("%", text)


class _Side:
    """Resolves the names on each line to values, since printed names are reused between regions."""

    def __init__(self, lines: Sequence[str]) -> None:
        self.defined: list[list[Value]] = []
        self.used: list[list[Value]] = []
        visible: dict[str, Value] = {}
        scope = 0
        for number, line in enumerate(lines):
            if _STARTS_FUNCTION.match(line):
                scope = number
            definitions = _DEFINITION.findall(line)
            values: list[Value] = [(number, position) for position in range(len(definitions))]
            visible.update(zip(definitions, values, strict=True))
            self.defined.append(values)
            self.used.append(
                [
                    visible.get(name) or (scope * (name[0] == "^"), name)
                    for name in NAME.findall(line)
                ]
            )


def changed_operands(
    before: Sequence[str], after: Sequence[str], opcodes: Sequence[Opcode]
) -> set[int]:
    """The old line numbers, among aligned lines, that use a different value than they did."""
    aligned = [
        pair
        for tag, i1, i2, j1, j2 in opcodes
        if tag == "equal"
        for pair in zip(range(i1, i2), range(j1, j2), strict=True)
    ]
    old, new = _Side(before), _Side(after)
    forward: dict[Value, Value] = {}
    backward: dict[Value, Value] = {}

    def pair(a: Value, b: Value) -> bool:
        if a not in forward and b not in backward:
            forward[a], backward[b] = b, a
        return forward.get(a) == b

    for i, j in (*aligned, *_moved(before, after, opcodes)):
        for a, b in zip(old.defined[i], new.defined[j], strict=False):
            pair(a, b)
    for tag, i1, i2, j1, j2 in opcodes:
        if tag == "replace":
            olds = _unpaired(old.defined[i1:i2], forward)
            news = _unpaired(new.defined[j1:j2], backward)
            for a, b in zip(olds, news, strict=True) if len(olds) == len(news) else ():
                pair(a, b)
    # In a fragment, a value defined outside it is known by its name, unless numbers have shifted.
    free = [{v for used in side.used for v in used if _is_free(v)} for side in (old, new)]
    for value in free[0] | free[1]:
        if free[0] == free[1] or not str(value[1])[1:].isdecimal():
            pair(value, value)
    # Values that are still unpaired are paired at their first aligned use.
    return {
        i
        for i, j in aligned
        if not all([pair(a, b) for a, b in zip(old.used[i], new.used[j], strict=False)])  # noqa: C419
    }


def _is_free(value: Value) -> bool:
    return isinstance(value[1], str) and value[1].startswith("%")


def _unpaired(lines: Iterable[list[Value]], paired: dict[Value, Value]) -> list[Value]:
    return [value for values in lines for value in values if value not in paired]


def _moved(
    before: Sequence[str], after: Sequence[str], opcodes: Sequence[Opcode]
) -> Iterator[tuple[int, int]]:
    """Lines that were removed in one place and added in another."""
    changes = [opcode for opcode in opcodes if opcode[0] != "equal"]
    removed: dict[str, deque[int]] = defaultdict(deque)
    for _, i1, i2, _, _ in changes:
        for i in range(i1, i2):
            removed[mask(before[i]).strip()].append(i)
    for _, _, _, j1, j2 in changes:
        for j in range(j1, j2):
            if same := removed.get(mask(after[j]).strip()):
                yield same.popleft(), j
