"""Tensors written out on a command line: `2x2xf32=1 2 3 4`, `4xi8=0x7f`, `3xf16=@x.bin`."""

import math
import re
from collections.abc import Callable
from pathlib import Path

import numpy as np

from kit.core.errors import KitError
from kit.core.limits import require_tensor_fits
from kit.core.reading import read_file
from kit.core.values.arrays import ELEMENT_TYPES, Array, DType, is_inexact

_LITERAL = re.compile(r"\s*((?:[0-9]{1,18}x){0,32})((?:[su]?i|b?f)[0-9]\w*)\s*(?:=(.*))?", re.S)
_TRUTH = {"true": "1", "false": "0"}
# What C's strtol and strtod read.
_INTEGER = re.compile(r"[-+]?(?:(0x[\da-f]+)|(0[0-7]*)|[1-9]\d*)", re.I)
_FLOAT = re.compile(
    r"[-+]?(?:(0x(?:[\da-f]+\.?[\da-f]*|\.[\da-f]+)(?:p[-+]?\d+)?)"
    r"|(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?|inf(?:inity)?|nan)",
    re.I,
)
ReadElement = Callable[[str, str], float | np.generic]


def is_literal(text: str) -> bool:
    return bool(_LITERAL.fullmatch(text))


def literal_type(text: str) -> tuple[list[int], DType]:
    """Return a literal's shape and element type."""
    found = _LITERAL.fullmatch(text)
    if not found or found[2] not in ELEMENT_TYPES:
        known = ", ".join(name for name in ELEMENT_TYPES if "<" not in name)
        raise KitError(
            f"{text[:40]!r} is not a tensor like 2x2xf32=1 2 3 4. The types are {known}."
        )
    shape, dtype = [int(size) for size in found[1].split("x")[:-1]], ELEMENT_TYPES[found[2]]
    most_bytes = math.prod(max(size, 1) for size in shape) * dtype.itemsize
    require_tensor_fits(found[1] + found[2], most_bytes)
    return shape, dtype


def parse_literal(text: str, read_element: ReadElement | None = None) -> Array:
    """Return the tensor. One value fills it, and none gives zeros.

    A compiler whose tools read a number in another way gives its own `read_element`.
    """
    shape, dtype = literal_type(text)
    name, _, content = (part.strip() for part in text.partition("="))
    count = math.prod(shape)
    if content.startswith("@"):
        data = read_file(Path(content[1:]).expanduser(), require_tensor_fits)
        if len(data) != count * dtype.itemsize:
            raise KitError(
                f"{content[1:]} has {len(data)} bytes, and {name} needs {count * dtype.itemsize}."
            )
        return np.frombuffer(data, dtype).reshape(shape).copy()
    words = re.findall(r"[^\s,\[\]]+", content) or ["0"]
    if len(words) not in (1, count):
        raise KitError(f"{name} needs {count} values, or one for all, and {len(words)} are given.")
    element = name.rpartition("x")[2]
    try:
        with np.errstate(over="ignore"):
            read = read_element or parse_element
            values = np.array([read(word, element) for word in words]).astype(dtype)
    except (ValueError, OverflowError) as error:
        raise KitError(f"Mend this value of {name}: {error}.") from error
    return values.reshape(shape) if len(words) == count else np.full(shape, values[0])


def parse_number(word: str) -> int | float | None:
    """Return the integer or else the float that the whole word spells as in C, if it does."""
    if found := _INTEGER.fullmatch(word):
        return _integer(found)
    return _float(found) if (found := _FLOAT.fullmatch(word)) else None


def parse_element(word: str, element: str) -> float | np.uint64:
    """Return one value of the type named `element`, or raise `ValueError`."""
    is_float = is_inexact(ELEMENT_TYPES[element])
    if not (found := number_pattern(element).fullmatch(_TRUTH.get(word.lower(), word))):
        raise ValueError(f"{word!r} is not {'a number' if is_float else 'an integer'}")
    if is_float:
        return _float(found)
    value, bits = _integer(found), int(element.lstrip("sui"))
    # A type without a sign, such as i8, takes both -1 and 255.
    low = 0 if element.startswith("u") or bits == 1 else -(2 ** (bits - 1))
    high = 2 ** (bits - 1) if element.startswith("s") else 2**bits
    if not low <= value < high:
        raise ValueError(f"{word} is out of range")
    return np.uint64(value % 2**64)


def number_pattern(element: str) -> re.Pattern[str]:
    return _FLOAT if is_inexact(ELEMENT_TYPES[element]) else _INTEGER


def _integer(found: re.Match[str]) -> int:
    return int(found[0], 16 if found[1] else 8 if found[2] else 10)


def _float(found: re.Match[str]) -> float:
    return float.fromhex(found[0]) if found[1] else float(found[0])
