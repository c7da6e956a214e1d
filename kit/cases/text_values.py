"""Tensors as the literals of a `case.toml`, such as `2x2xf32=1.0 2.0 3.0 4.0`."""

import numpy as np

from kit.core.errors import KitError
from kit.core.values.arrays import Array, describe, is_inexact
from kit.core.values.literals import parse_literal


def as_literal(array: Array) -> str | None:
    """Return a literal that reads back as the same values, or None, as for complex numbers."""
    if array.dtype.kind == "c":
        return None
    number = str if is_inexact(array.dtype) else lambda value: str(int(value))
    words = [number(value) for value in array.flat]
    if len(set(words)) == 1:
        words = words[:1]  # one value fills the tensor
    literal = f"{describe(array)}={' '.join(words)}"
    try:
        parsed = parse_literal(literal)
    except KitError:
        return None
    with np.errstate(invalid="ignore"):
        same = (parsed == array) | ((parsed != parsed) & (array != array))  # NaN is not itself
    return literal if same.all() else None
