"""Read constants and affine maps from their printed form."""

import functools
import math
import re
from collections.abc import Callable
from typing import Any

import numpy as np

from kit.core.errors import Unsupported
from kit.core.values.arrays import Array, DType
from kit.formats.mlir.interpreter.machine import element_type

_ALIGNMENT_BYTES = 4  # with which a resource starts
_TENSOR = re.compile(r": tensor<((?:\d+x)*)(complex<\w+>|\w+)>")
_ELEMENT = re.compile(r"true|false|0x[0-9A-F]+|-?\d[\d.]*(?:[eE][-+]?\d+)?")
_MAP = re.compile(r"affine_map<\(([^)]*)\)(?:\[([^\]]*)\])? -> \((.*?)\)>")
_AFFINE = re.compile(r"(?:[ds]\d+|\d+|floordiv|mod|[-+*(), ])*")


def constant(text: str, source: str) -> Array:
    """A number, or a tensor whose resource, if it has one, is in `source`."""
    if text in ("true", "false"):
        return np.asarray(text == "true")
    if not (tensor := _TENSOR.search(text)):
        value, _, element = text.partition(" : ")
        return _element(value, element_type(element))
    shape, dtype = [int(size) for size in tensor[1].split("x")[:-1]], element_type(tensor[2])
    content = text[: tensor.start()]
    if resource := re.match(r"dense_resource<(.*)>", content):
        blob = re.search(rf'^ *{re.escape(resource[1])}: "0x(\w+)"', source, re.M)
        if not blob:
            raise Unsupported(f"the weight {resource[1]} is not in the IR")
        flat = np.frombuffer(bytes.fromhex(blob[1])[_ALIGNMENT_BYTES:], dtype)
    elif raw := re.match(r'dense<"0x(\w+)">', content):
        flat = np.frombuffer(bytes.fromhex(raw[1]), dtype)
        if dtype == np.bool_ and flat.size < math.prod(shape):  # older releases pack the bits
            bits = np.unpackbits(flat.view(np.uint8), bitorder="little")
            flat = bits[: math.prod(shape)].astype(dtype)
    elif content.startswith("dense<"):
        part = np.empty(0, dtype).real.dtype if dtype.kind == "c" else dtype
        flat = np.array([_element(each, part) for each in _ELEMENT.findall(content)], part)
        flat = flat.view(dtype)
    else:
        raise Unsupported(f"the interpreter cannot read the constant {content[:40]}")
    return np.full(shape, flat[0]) if flat.size == 1 else flat.reshape(shape)


@functools.cache
def affine_maps(text: str) -> list[Callable[..., tuple[Any, ...]]]:
    """A function of the dimensions and symbols for each map in the attribute."""
    functions = []
    for dimensions, symbols, results in _MAP.findall(text):
        names = ", ".join(filter(None, (dimensions, symbols)))
        if not _AFFINE.fullmatch(f"{names} {results}"):
            raise Unsupported(f"the interpreter cannot read the map ({results})")
        # Only names, numbers and operators are left, which Python reads as MLIR does.
        body = results.replace("floordiv", "//").replace("mod", "%")
        functions.append(eval(f"lambda {names}: ({body}{',' if body else ''})", {}))
    return functions


def _element(text: str, dtype: DType) -> Array:
    if text.startswith("0x"):
        return np.asarray(int(text, 16), f"u{dtype.itemsize}").view(dtype)
    if text in ("true", "false"):
        return np.asarray(text == "true")
    return np.asarray(int(text) if dtype.kind in "iub" else float(text)).astype(dtype)
