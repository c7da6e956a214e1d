"""An HLO module without its owner's names and weights."""

import re
from collections.abc import Collection, Mapping

import numpy as np

from kit.core.disguise import Disguised, NeutralNames
from kit.core.errors import Untested
from kit.core.values.arrays import ELEMENT_TYPES, Array, DType, is_inexact

_STRING = r'"(?:[^"\\\n]|\\.)*+"'
_REMARK = re.compile(
    rf"({_STRING})|//[^\n]*|/\*.*?\*/"
    rf"|,\s*(?:metadata|frontend_attributes|origin)=\{{(?:{_STRING}|\{{(?:{_STRING}|[^{{}}\"])*\}}|[^{{}}\"])*\}}"
    r"|^(?:FileNames|FunctionNames|FileLocations|StackFrames)\n(?:\d+ [^\n]*\n)*",
    re.M | re.S,
)
_CONSTANT = re.compile(r"(\w+)\[([\d,]*)\](?:\{[^{}]*\})?\s*constant\(((?:[^()]|\([^()]*\))*)\)")
_NAME = r"[A-Za-z_][\w.-]*"
_DEFINITION = re.compile(
    rf"HloModule\s+%?({_NAME})"
    rf"|(?:^|[{{])\s*(?:ROOT\s+)?%?({_NAME})\s*=\s*(?:\(|\w+\[)"
    rf"|^\s*(?:ENTRY\s+)?%?({_NAME})\s*(?:\{{|\(.*->)"
    rf"|[(,]\s*({_NAME}):",
    re.M,
)
# Without its `%`, a name may be spelled like an op, a type or an attribute, which go on otherwise.
_TOKEN = re.compile(
    rf"({_STRING})|(?<![\w.-])({_NAME}+)(?!\[|\((?!.*->.*\{{$)|=(?!\s*\w+\[))", re.M
)
_TYPES = {
    name.lower().replace("si", "s").replace("ui", "u"): t for name, t in ELEMENT_TYPES.items()
}
_TYPES |= {"pred": np.dtype(bool), "c64": np.dtype("c8"), "c128": np.dtype("c16")}


class HloDisguise:
    def __init__(self, source: bytes) -> None:
        """Take the program apart, or raise `Untested` if it has weights that cannot be read."""
        self._text = text = _REMARK.sub(lambda found: found[1] or "", source.decode())
        self._constants = list(_CONSTANT.finditer(text))
        if len(self._constants) != len(re.findall(r"\bconstant\(", text)):
            raise Untested("it has a constant that is a tuple")
        self.weights = [_parsed(*found.groups()) for found in self._constants]
        self._defined = {name for found in _DEFINITION.findall(text) for name in found}
        self.doubtful = list(dict.fromkeys(each[1:-1] for each in re.findall(_STRING, text)))

    def apply(self, weights: Mapping[int, Array], keywords: Collection[str]) -> Disguised:
        text, names = self._text, NeutralNames("main")
        for index in sorted(weights, reverse=True):
            start, end = self._constants[index].span(3)
            text = text[:start] + _literal(weights[index]) + text[end:]

        def renamed(token: re.Match[str]) -> str:
            if token[1] and token[1][1:-1] not in keywords:
                return f'"{names(token[1][1:-1], "name")}"'
            return names(token[2], "value") if token[2] in self._defined else token[0]

        return Disguised(_TOKEN.sub(renamed, text).lstrip().encode(), names.given)


def _parsed(element: str, sizes: str, body: str) -> Array:
    try:
        dtype = _TYPES[element]
        part = np.empty(0, dtype).real.dtype if dtype.kind == "c" else dtype
        flat = np.array([_number(word, part) for word in re.findall(r"[^\s,{}()]+", body)])
        return flat.astype(part).view(dtype).reshape([int(n) for n in sizes.split(",") if n])
    except (KeyError, ValueError, OverflowError) as error:
        raise Untested("it has a constant that the kit cannot read") from error


def _number(word: str, dtype: DType) -> float:
    if word in ("true", "false"):
        return word == "true"
    return float(word) if is_inexact(dtype) else int(word)


def _literal(array: Array) -> str:
    if array.ndim:
        return "{" + ", ".join(_literal(np.asarray(row)) for row in array) + "}"
    if array.dtype.kind == "c":
        return f"({float(array.real)}, {float(array.imag)})"
    return str(float(array.astype("f8")) if is_inexact(array.dtype) else array.item()).lower()
