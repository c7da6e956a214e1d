"""What a module's public functions take and return."""

import re
from typing import Any

from .modules import describe_type, functions_in, ir, parse, string_attribute, walk

_INDEXES = re.compile(r"gather|scatter|embedding|index_(?:select|put)|\.extract$", re.I)
_DIVIDES = re.compile(r"\.(?:floor_?|ceil)?(?:div|rem|mod)", re.I)
_NOT_PUBLIC = ("private", "nested")


def describe_functions(source: bytes) -> dict[str, Any]:
    """By name: the types, and what decides which integers are safe to generate as inputs."""
    module = parse(source)
    ops = list(walk(module.operation))
    names = {string_attribute(op, "name") if op.name == "torch.operator" else op.name for op in ops}
    indexes = any(map(_INDEXES.search, names))
    shapes = (describe_type(v.type)[1] for op in ops for v in (*op.operands, *op.results))
    sides = (size for shape in shapes for size in shape or () if isinstance(size, int) and size > 1)
    facts = {
        "indexes": indexes,
        "divides": any(map(_DIVIDES.search, names)),
        "shortest_side": min(sides, default=None) if indexes else None,
    }
    return {
        name: {**_types(function.attributes["function_type"]), **facts}
        for name, function in functions_in(module).items()
        if string_attribute(function, "sym_visibility") not in _NOT_PUBLIC
    }


def describe_declarations(properties: list[str]) -> dict[str, Any]:
    """The same, from each function's attribute dictionary. Its body may index or divide."""
    facts = {"indexes": True, "divides": True, "shortest_side": 2}
    described = {}
    for text in properties:
        attributes = ir.DictAttr(ir.Attribute.parse(text))
        is_public = "sym_visibility" not in attributes or (
            ir.StringAttr(attributes["sym_visibility"]).value not in _NOT_PUBLIC
        )
        if is_public:
            name = ir.StringAttr(attributes["sym_name"]).value
            described[name] = {**_types(attributes["function_type"]), **facts}
    return described


def _types(attribute: Any) -> dict[str, Any]:
    function_type = ir.FunctionType(ir.TypeAttr(attribute).value)
    return {
        "inputs": [describe_type(each) for each in function_type.inputs],
        "outputs": [describe_type(each) for each in function_type.results],
    }
