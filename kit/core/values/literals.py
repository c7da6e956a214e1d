"""Tensors as IREE's tools write them: `2x2xf32=1 2 3 4`, `4xi8=7`, `3xf16=@x.bin`."""

import math
import re
from pathlib import Path

import numpy as np

from kit.core.errors import KitError
from kit.core.limits import require_tensor_fits
from kit.core.reading import read_file
from kit.core.values.arrays import ELEMENT_TYPES, Array, is_inexact

_LITERAL = re.compile(r"\s*((?:[0-9]{1,18}x){0,32})((?:[su]?i|b?f)[0-9]\w*)\s*(?:=(.*))?", re.S)
_TRUTH = {"true": "1", "false": "0"}


def is_literal(text: str) -> bool:
    return bool(_LITERAL.fullmatch(text))


def parse_literal(text: str) -> Array:
    """One value fills the tensor, and none gives zeros."""
    found = _LITERAL.fullmatch(text)
    if not found or found[2] not in ELEMENT_TYPES:
        known = ", ".join(name for name in ELEMENT_TYPES if "<" not in name)
        raise KitError(
            f"{text[:40]!r} is not a tensor like 2x2xf32=1 2 3 4. The types are {known}."
        )
    shape, dtype = [int(size) for size in found[1].split("x")[:-1]], ELEMENT_TYPES[found[2]]
    name, count, content = found[1] + found[2], math.prod(shape), (found[3] or "").strip()
    require_tensor_fits(name, math.prod(max(size, 1) for size in shape) * dtype.itemsize)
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
    try:
        with np.errstate(over="ignore"):
            values = np.array([_number(word, found[2]) for word in words]).astype(dtype)
    except ValueError as error:
        raise KitError(f"Mend this value of {name}: {error}.") from error
    return values.reshape(shape) if len(words) == count else np.full(shape, values[0])


def _number(word: str, element: str) -> float | np.uint64:
    dtype = ELEMENT_TYPES[element]
    if is_inexact(dtype):
        return float(word)
    value, bits = int(_TRUTH.get(word.lower(), word)), int(element.lstrip("sui"))
    # A type without a sign, such as i8, takes both -1 and 255.
    low = 0 if element.startswith("u") or bits == 1 else -(2 ** (bits - 1))
    high = 2 ** (bits - 1) if element.startswith("s") else 2**bits
    if not low <= value < high:
        raise ValueError(f"{word} is out of range")
    return np.uint64(value % 2**64)
