"""What a module's public functions take and return."""

import re
from typing import Any

from .buffer_views import tensor_types
from .modules import (
    describe_type,
    functions_in,
    ir,
    is_public,
    is_public_visibility,
    parse,
    string_attribute,
    walk,
)

_INDEXES = re.compile(r"gather|scatter|embedding|index_(?:select|put)|\.extract$", re.I)
_DIVIDES = re.compile(r"\.(?:floor_?|ceil)?(?:div|rem|mod)", re.I)


def describe_functions(source: bytes) -> dict[str, Any]:
    """Return each function's types, and what decides which integers are safe as its inputs."""
    module = parse(source)
    ops = list(walk(module.operation))
    names = {string_attribute(op, "name") if op.name == "torch.operator" else op.name for op in ops}
    indexes = any(map(_INDEXES.search, names))
    shapes = [describe_type(v.type)[1] for op in ops for v in (*op.operands, *op.results)]
    if any(name.startswith("vhlo.") for name in names):
        shapes.append([2])  # its tensors' sizes are not read
    sides = (size for shape in shapes for size in shape or () if isinstance(size, int) and size > 1)
    facts = {
        "indexes": indexes,
        "divides": any(map(_DIVIDES.search, names)),
        "shortest_side": min(sides, default=None) if indexes else None,
    }
    types = {name: tensor_types(module, each) for name, each in _entry_points(module, ops).items()}
    types |= _versioned_functions(ops)
    return {name: {**_described(*sides), **facts} for name, sides in types.items()}


def describe_declarations(properties: list[str]) -> dict[str, Any]:
    """The same, from each function's attribute dictionary. Its body may index or divide."""
    facts = {"indexes": True, "divides": True, "shortest_side": 2}
    described = {}
    for text in properties:
        attributes = ir.DictAttr(ir.Attribute.parse(text))
        if "sym_visibility" not in attributes or is_public_visibility(
            ir.StringAttr(attributes["sym_visibility"]).value
        ):
            name = ir.StringAttr(attributes["sym_name"]).value
            kind = ir.FunctionType(ir.TypeAttr(attributes["function_type"]).value)
            described[name] = {**_described(kind.inputs, kind.results), **facts}
    return described


def _entry_points(module: Any, ops: list[Any]) -> dict[str, Any]:
    """The public functions or, in a module for IREE's VM, those that it exports."""
    entries = {name: each for name, each in functions_in(module).items() if is_public(each)}
    in_the_vm = {string_attribute(op, "sym_name"): op for op in ops if op.name == "vm.func"}
    for export in (op for op in ops if op.name == "vm.export"):
        function = in_the_vm[ir.FlatSymbolRefAttr(export.attributes["function_ref"]).value]
        entries[string_attribute(export, "export_name")] = function
    for special in ("__init", "__deinit", *(f"{name}$async" for name in entries)):
        entries.pop(special, None)
    return entries


def _versioned_functions(ops: list[Any]) -> dict[str, Any]:
    """Those of VHLO, in which jax.export stores StableHLO. It has no bindings, only its text."""
    types = {}
    for function in (op for op in ops if op.name.startswith("vhlo.func_v")):
        name, visibility, kind = (
            str(function.attributes[key]).partition("<")[2][:-1].strip('"')
            for key in ("sym_name", "sym_visibility", "function_type")
        )
        if is_public_visibility(visibility):
            plain = re.sub(r"!vhlo\.(\w+?)_v\d+", r"\1", kind).replace("bool", "i1")
            # VHLO prints several results without brackets, and nothing as `()`.
            sides = (side.strip("() ") for side in plain.removeprefix("func<")[:-1].split("->"))
            parsed = ir.FunctionType(ir.Type.parse("({}) -> ({})".format(*sides)))
            types[name] = parsed.inputs, parsed.results
    return types


def _described(inputs: Any, outputs: Any) -> dict[str, Any]:
    return {
        "inputs": list(map(describe_type, inputs)),
        "outputs": list(map(describe_type, outputs)),
    }
