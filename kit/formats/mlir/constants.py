"""Find the weights in MLIR's text, and spell others in their place."""

import math
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from kit.core.errors import Untested
from kit.core.values.arrays import ELEMENT_TYPES, Array, DType, is_inexact

MOST_VALUES_OF_A_SHAPE, MOST_DECIMALS = 16, 64
TENSOR = r"\s*:\s*(?:tensor|vector|memref)<((?:\d+x)*)(complex<\w+>|[\w!.]+)"
_DENSE = re.compile(rf"\bdense<([^<>]*)>(?:\s*:\s*memref|{TENSOR})?")
_RESOURCE = re.compile(rf'\bdense_resource<("[^"]*"|[^<>]*)>{TENSOR}')
BLOB = re.compile(r'("[^"\n]*"|[\w$.-]+)\s*:\s*"0x([0-9A-Fa-f]{8})([0-9A-Fa-f]*)"')
_SCALAR = re.compile(
    r"(?:(?<=constant )|(?<=constant.float )|(?<=\{value = ))"
    r"(-?\d+\.\d*(?:[eE][-+]?\d+)?)(?:\s*:\s*(\w+))?"
)
_HOLDS_DATA = re.compile(r"[cC]onstant|const\b|global|literal|initial_value")
_MEMREF = re.compile(TENSOR)
_NUMBER = re.compile(r"[^\s,\[\]()]+")


@dataclass(frozen=True)
class Constant:
    start: int
    end: int
    array: Array
    spell: Callable[[Array], str]


def constants_in(text: str) -> list[Constant]:
    """Return them in order. Raises `Untested` for weights that the kit could not replace."""
    if re.search(r"\bsparse<", text):
        raise Untested("it has a sparse constant")
    found = [*_dense(text), *_resources(text)]
    for scalar in _SCALAR.finditer(text):
        array = np.array(float(scalar[1]), ELEMENT_TYPES.get(scalar[2], np.dtype("f8")))
        found.append(Constant(*scalar.span(1), array, _decimal))
    return sorted(found, key=lambda constant: constant.start)


def from_bytes(data: bytes, sizes: str, element: str) -> Array:
    """Return the tensor of that type, or else its bytes."""
    dtype, shape = ELEMENT_TYPES.get(element), _shape(sizes)
    if dtype is not None and len(data) == dtype.itemsize * math.prod(shape):
        return np.frombuffer(data, dtype).reshape(shape)
    if dtype is not None and len(data) == dtype.itemsize:
        return np.frombuffer(data, dtype).reshape(())  # it stands for every element
    return np.frombuffer(data, np.uint8)


def _dense(text: str) -> Iterator[Constant]:
    for found in _DENSE.finditer(text):
        body, before = (
            found[1].strip(),
            text[text.rfind("\n", 0, found.start()) + 1 : found.start()],
        )
        # Only a memref's global has its type in front.
        typed = found.groups()[1:] if found[3] else next(iter(_MEMREF.findall(before)), None)
        if not body:
            continue
        if not typed:
            raise Untested("it has a constant of an unknown type")
        sizes, element = typed
        if body.startswith('"0x'):
            array = from_bytes(bytes.fromhex(body[3:-1]), sizes, element)
            yield Constant(*found.span(1), array, lambda new: f'"0x{_hex(new)}"')
            continue
        array = _parsed(body, _shape(sizes), element)
        is_setting = not is_inexact(array.dtype) and not _HOLDS_DATA.search(before[-200:])
        if not (is_setting or element == "index") or array.size > MOST_VALUES_OF_A_SHAPE:
            yield Constant(*found.span(1), array, _literal)


def _resources(text: str) -> Iterator[Constant]:
    types = {name: (sizes, element) for name, sizes, element in _RESOURCE.findall(text)}
    if (start := text.find("dialect_resources")) < 0:
        return
    for blob in BLOB.finditer(text, start):
        array = from_bytes(bytes.fromhex(blob[3]), *types.get(blob[1], ("", "")))
        yield Constant(*blob.span(3), array, _hex)


def _shape(sizes: str) -> list[int]:
    return [int(size) for size in sizes.split("x")[:-1]]


def _parsed(body: str, shape: list[int], element: str) -> Array:
    dtype = ELEMENT_TYPES.get(element)
    if dtype is None and re.fullmatch(r"[su]?i\d+|index", element):
        dtype = np.dtype("i8")
    if dtype is None:
        raise Untested(f"it has a constant of type {element}")
    part = np.empty(0, dtype).real.dtype if dtype.kind == "c" else dtype
    try:
        flat = np.array([_number(word, part) for word in _NUMBER.findall(body)], part).view(dtype)
        return flat.reshape(shape if body.startswith("[") else ())
    except (ValueError, OverflowError) as error:
        raise Untested("it has a constant that the kit cannot read") from error


def _number(word: str, dtype: DType) -> Array:
    if word in ("true", "false"):
        return np.array(word == "true", dtype)
    if is_inexact(dtype) and not word.startswith("0x"):
        return np.array(float(word)).astype(dtype)
    bits = int(word, 0) % 256**dtype.itemsize
    return np.array(bits, f"u{dtype.itemsize}").view(dtype)


def _hex(array: Array) -> str:
    return array.tobytes().hex().upper()


def _literal(array: Array) -> str:
    if array.size > MOST_DECIMALS and is_inexact(array.dtype):
        return f'"0x{_hex(array)}"'
    if array.ndim:
        return f"[{', '.join(_literal(np.asarray(row)) for row in array)}]"
    if array.dtype.kind == "c":
        return f"({_decimal(array.real)}, {_decimal(array.imag)})"
    return _decimal(array) if is_inexact(array.dtype) else str(array.item()).lower()


def _decimal(number: Array) -> str:
    value = float(number.astype("f8"))
    if not math.isfinite(value):
        return f"0x{number.tobytes()[::-1].hex().upper()}"
    return np.format_float_scientific(value, trim="0")
