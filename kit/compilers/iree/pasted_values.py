"""Read the values of `--input` and `--expected_output` as iree-run-module does."""

import math
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from kit.core.consent import NamedFiles, NotAvailable
from kit.core.errors import KitError
from kit.core.shell_text import UNEXPANDED
from kit.core.values.arrays import ELEMENT_TYPES, Array, is_inexact
from kit.core.values.given import read_npy_from
from kit.core.values.literals import (
    is_literal,
    literal_type,
    number_pattern,
    parse_element,
    parse_literal,
    parse_number,
)

_IGNORED_OUTPUT = "(ignored)"
_WIDE_BYTES = 4
_RAW_SUFFIXES = (".bin", ".raw", ".npy")


def read_list(texts: list[str], files: NamedFiles) -> tuple[Any, ...]:
    """Return the values, with None for an ignored one. Raises `NotAvailable`."""
    reader = _Reader(files)
    return tuple(value for text in texts for value in reader.values(text.strip().strip('"')))


def read_element(word: str, element: str) -> float | np.generic:
    """Read one value as IREE's tools do, though it may be a slip.

    They ignore what follows a number, so that 1.5 is the integer 1. They wrap a wide integer that
    is out of range, and round a narrow float twice.
    """
    if number := number_pattern(element).match(word):
        word = number[0]
    dtype = ELEMENT_TYPES[element]
    if is_inexact(dtype):
        value = parse_element(word, element)
        return np.float32(value) if dtype.itemsize < _WIDE_BYTES else value
    return parse_element(word, "i64" if dtype.itemsize >= _WIDE_BYTES else element)


class _Reader:
    """A file is read from its start after `@`, and from where the last read ended after `+`."""

    def __init__(self, files: NamedFiles) -> None:
        self._files = files
        self._positions: Counter[Path] = Counter()

    def values(self, text: str) -> Iterator[Any]:
        kind, _, content = text.partition("=")
        if text == _IGNORED_OUTPUT:
            yield None
        elif text[:1] in ("@", "+", "*") and text.lower().endswith(".npy"):
            yield from self._arrays(self._open(text), all_the_rest=text[0] == "*")
        elif is_literal(text) and re.match(r"@|\+(?!(?:[\d.]+|inf|nan)(?:[\s,]|$))", content):
            yield self._raw(kind, self._open(content))
        elif (number := parse_number(text)) is not None:
            yield number
        elif UNEXPANDED.search(text) or "..." in text or not is_literal(text):
            raise NotAvailable(f"{text[:40]!r} is not written out as a tensor")
        else:
            yield parse_literal(text, read_element)

    def _open(self, marked_name: str) -> Path:
        path = self._files.find(marked_name[1:], _RAW_SUFFIXES)
        if marked_name[0] == "@":
            self._positions[path] = 0
        return path

    def _raw(self, kind: str, path: Path) -> Array:
        """What the file holds beyond this tensor is left for the next."""
        shape, dtype = literal_type(kind)
        values = np.fromfile(path, dtype, math.prod(shape), offset=self._positions[path])
        if values.size < math.prod(shape):
            raise KitError(f"{path} is too short for {kind}. Check the file, or download it again.")
        self._positions[path] += values.nbytes
        return values.reshape(shape)

    def _arrays(self, path: Path, all_the_rest: bool) -> Iterator[Array]:
        with path.open("rb") as file:
            file.seek(self._positions[path])
            if not all_the_rest:
                yield read_npy_from(file, str(path))
            while all_the_rest and file.peek(1):
                yield read_npy_from(file, str(path))
            self._positions[path] = file.tell()
