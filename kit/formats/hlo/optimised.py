"""Turn HLO that XLA has already optimised into HLO that it can take as input again.

jaxlib compiles only from the start, where XLA assigns layouts afresh. A bitcast means nothing
without the old ones, and the fusions were made for them.
"""

import re
from dataclasses import dataclass

from kit.core.errors import Unsupported

_SHAPE = r"(\w+)\[([\d,<= ]*)\](?:\{([^}]*)\})?"
_DEFINITION = re.compile(rf"(?<![\w.-])%?([\w.-]+)\s*=\s*{_SHAPE}\s+[\w-]+\(")
_BITCAST = re.compile(
    rf"(ROOT\s+)?%?([\w.-]+)\s*=\s*{_SHAPE}\s+bitcast\((?:[^()\n]|\([^()]*\))*?%?([\w.-]+)\s*\)"
)
_FUSION = re.compile(r"(?<=\s)fusion(\(.*?\)),.*?\bcalls=(%?[\w.-]+).*")
_IS_SCHEDULED = re.compile(r"(?<=[\s,])is_scheduled=true")


@dataclass(frozen=True)
class _Shape:
    element: str
    sizes: list[int]
    order: list[int]  # the axes as they lie in memory, the slowest first

    @classmethod
    def of(cls, element: str, sizes: str, layout: str | None) -> "_Shape":
        axes, _, more = (layout or "").partition(":")
        if "<" in sizes or re.search(r"[TE]\(", more):
            raise Unsupported("the HLO has a bitcast of a tiled, packed or dynamic array")
        dimensions = _numbers(sizes)
        return cls(element, dimensions, _numbers(axes)[::-1] or list(range(len(dimensions))))

    @property
    def in_memory(self) -> list[int]:
        return [self.sizes[axis] for axis in self.order]


def is_optimised(text: str) -> bool:
    return bool(_IS_SCHEDULED.search(text) or _BITCAST.search(text))


def as_input(text: str) -> str:
    """Return HLO that computes the same, without bitcasts and fusions. Raises `Unsupported`."""
    if not is_optimised(text):
        return text
    text = _BITCAST.sub(lambda found: _as_moves(found, text), text)
    text = _FUSION.sub(r"call\1, to_apply=\2", text)
    return _IS_SCHEDULED.sub("is_scheduled=false", text)


def _as_moves(bitcast: re.Match[str], text: str) -> str:
    """Return ops that put the values in the order of memory, and read them in the new layout."""
    root, name, operand = bitcast[1] or "", bitcast[2], bitcast[6]
    source, result = _shape_of(operand, text, bitcast.start()), _Shape.of(*bitcast.group(3, 4, 5))
    if _bits(source.element) != _bits(result.element):
        raise Unsupported("the HLO has a bitcast between types of different widths")
    back = [result.order.index(axis) for axis in range(len(result.order))]
    steps = [
        (source.element, source.in_memory, f"transpose(%{{}}), dimensions={_list(source.order)}"),
        (source.element, result.in_memory, "reshape(%{})"),
        *[(result.element, result.in_memory, "bitcast-convert(%{})")]
        * (source.element != result.element),
        (result.element, result.sizes, f"transpose(%{{}}), dimensions={_list(back)}"),
    ]
    if not source.sizes and not result.sizes:  # as in a comparator, where nothing has to move
        steps = [(result.element, [], "bitcast-convert(%{})")]
    lines = []
    for number, (element, sizes, op) in enumerate(steps, 1):
        target = f"{root}%{name}" if number == len(steps) else f"%{name}.step{number}"
        lines.append(f"{target} = {element}{sizes} {op.replace('{}', operand, 1)}")
        operand = f"{name}.step{number}"
    return "\n  ".join(lines)


def _shape_of(name: str, text: str, before: int) -> _Shape:
    """Return the shape and layout of the value of this name.

    Names may repeat between computations, and the nearest definition is this one's.
    """
    position = before
    while (position := text.rfind(name, 0, position)) >= 0:
        start = position - (text[position - 1] == "%")
        if (found := _DEFINITION.match(text, start)) and found[1] == name:
            return _Shape.of(*found.group(2, 3, 4))
    raise Unsupported(f"the HLO has a bitcast of {name}, whose layout the kit cannot find")


def _bits(element: str) -> str:
    return "".join(re.findall(r"\d+", element)[:1]) or element


def _numbers(text: str) -> list[int]:
    return [int(each) for each in re.findall(r"\d+", text)]


def _list(numbers: list[int]) -> str:
    return "{" + ",".join(map(str, numbers)) + "}"
