"""Just enough parsing of LLVM's printed IR, in which every instruction is one line.

llvmlite can read IR but not edit it, so the translation works on text and LLVM checks the result.
"""

import re
from typing import NamedTuple

from kit.emulation.errors import NotEmulatedError

NAME = r'(?:"[^"]*"|[-\w$.]+)'
_FLOAT_BITS = {"half": 16, "bfloat": 16, "float": 32, "double": 64}
_ATTRIBUTE = re.compile(
    r"\b(?:range|nofpclass|dereferenceable|dereferenceable_or_null|captures)\([^)]*\) "
    r"|\balign \d+ "
    r"|(?<![-%@\w$.])(?:noundef|nonnull|noalias|nocapture|nofree|readonly|readnone|writeonly"
    r"|immarg|inreg|signext|zeroext) "
)


class Operand(NamedTuple):
    type: str
    value: str

    def __str__(self) -> str:
        return f"{self.type} {self.value}"


def split_outside_brackets(text: str, separator: str) -> list[str]:
    parts, start, depth = [], 0, 0
    for token in re.finditer(rf'"[^"]*"|[][(){{}}<>]|{separator}', text):
        if token[0] == separator and depth == 0:
            parts.append(text[start : token.start()].strip())
            start = token.end()
        depth += (token[0] in "([{<") - (token[0] in ")]}>")
    return [*parts, text[start:].strip()]


def leading_type(text: str) -> str:
    return split_outside_brackets(text, " ")[0]


def without_attributes(text: str) -> str:
    """Drop the promises attached to parameters and results, which only an optimiser needs."""
    return _ATTRIBUTE.sub("", text)


def operands(text: str) -> list[Operand]:
    """Parse `i32 1, ptr noundef %p`."""
    parts = [part for part in split_outside_brackets(without_attributes(text), ",") if part]
    return [Operand(kind := leading_type(part), part[len(kind) :].strip()) for part in parts]


def stored_bytes(kind: str) -> str:
    """How many bytes a store of this type writes, as an i64 constant."""
    if kind[0] in "{[":
        return f"ptrtoint (ptr getelementptr ({kind}, ptr null, i32 1) to i64)"
    vector = re.fullmatch(r"<(\d+) x (\w+)>", kind)
    count, element = (int(vector[1]), vector[2]) if vector else (1, kind)
    if re.fullmatch(r"i\d+", element):
        bits = int(element[1:])
    elif element == "ptr":
        bits = 64
    elif element in _FLOAT_BITS:
        bits = _FLOAT_BITS[element]
    else:
        raise NotEmulatedError(f"the type {kind} is not modelled")
    return str((count * bits + 7) // 8)
