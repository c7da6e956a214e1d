"""Read function signatures from MLIR as a release's own printer writes it, in generic form."""

import re
from collections.abc import Iterator
from dataclasses import replace

from kit.core.values.arrays import ELEMENT_TYPES
from kit.core.values.generate import DYNAMIC_SIZE
from kit.core.values.interface import Parameter, Signature

_FUNCTION = re.compile(r'^  "(?:func|util)\.func"\(\) (<\{.*)', re.M)
_TENSOR = re.compile(r"tensor<((?:(?:\d+|\?)x)*)(complex<\w+>|\w+)")
_TORCH_TENSOR = re.compile(r"!torch\.v?tensor<\[(.*?)\], ?(complex<\w+>|\w+)>")
_INDEXING = re.compile(r'"[\w.]*(?:gather|scatter|embedding|index_(?:select|put)|\.extract")', re.I)
_DIVISION = re.compile(r'"[\w.]*\.(?:floor_?|ceil)?(?:div|rem|mod)', re.I)
_SCALARS = {"index": "i32", "!torch.int": "si64", "!torch.float": "f64", "!torch.bool": "i1"}


def public_functions(generic: str) -> dict[str, Signature]:
    found = {}
    for header in _FUNCTION.findall(generic):
        name = re.search(r'\bsym_name = "(.*?)"', header)
        if name and not re.search(r'sym_visibility = "(private|nested)"', header):
            function_type = next(_split(header.partition("function_type = ")[2], ","))
            inputs, *outputs = _split(function_type.replace("->", "\0"), "\0")
            found[name[1]] = Signature(
                name[1], _parameters("input", inputs), _parameters("output", outputs[0])
            )
    if not _INDEXING.search(generic):
        return found
    # Any integer input may be an index into any table, so it stays below the shortest side.
    shapes = " ".join(re.findall(r"tensor<\[?([\d?x, ]*)", generic))
    bound = min(
        [DYNAMIC_SIZE, *(size for size in map(int, re.findall(r"\d+", shapes)) if size > 1)]
    )
    limits = (1 if _DIVISION.search(generic) else 0, bound)
    return {name: _with_integers_in(signature, limits) for name, signature in found.items()}


def _with_integers_in(signature: Signature, limits: tuple[int, int]) -> Signature:
    inputs = (
        replace(p, valid_range=limits) if p.dtype is not None and p.dtype.kind in "iu" else p
        for p in signature.inputs
    )
    return replace(signature, inputs=tuple(inputs))


def _split(text: str, separator: str) -> Iterator[str]:
    """Split at the separators that are outside all brackets."""
    depth = start = 0
    for position, character in enumerate(text):
        if character in "<([{":
            depth += 1
        elif character in ">)]}" and text[position - 1 : position + 1] != "->":
            depth -= 1
        elif character == separator and depth == 0:
            yield text[start:position].strip()
            start = position + 1
    yield text[start:].strip()


def _parameters(side: str, types: str) -> tuple[Parameter, ...]:
    listed = _split(types[1:-1] if types.startswith("(") else types, ",")
    return tuple(parameter_of(f"{side} {i}", text) for i, text in enumerate(listed) if text)


def parameter_of(name: str, text: str) -> Parameter:
    tensor = _TENSOR.match(text) or _TORCH_TENSOR.match(text)
    sizes = re.findall(r"\d+|\?", tensor[1]) if tensor else []
    element = tensor[2] if tensor else _SCALARS.get(text, text)
    return Parameter(
        name,
        ELEMENT_TYPES.get(element),
        tuple(size if size == "?" else int(size) for size in sizes),
        scalar=not tensor,
        signless=element.startswith("i") and element != "i1",
    )
