"""Requests about StableHLO that only jaxlib's bindings can answer."""

import importlib
from typing import Any

from .exporting import as_lists
from .jaxlib_dialects import native, translations
from .modules import (
    Unparsable,
    describe_type,
    functions_in,
    ir,
    is_public,
    parse,
    passmanager,
    walk,
)
from .structure import attributes_of

MAIN = "main"
Shapes = list[list[int]]


class Unsupported(Exception):
    reason = "unsupported"


def print_module(source: bytes) -> str:
    return str(parse(source))


def as_main(source: bytes, name: str, shapes: Shapes) -> str | None:
    """The module with that function as `main`, for inputs of these shapes; None if it is so."""
    module = parse(source)
    static = _static_main(module, name, shapes)
    return None if static is None else str(static)


def export_stablehlo(source: bytes, name: str | None, shapes: Shapes) -> dict[str, Any]:
    """Return the `module` for the kit's interpreter, and the `text` if that holds its weights."""
    module = _plain(source, name, shapes)
    has_resources = b"dense_resource" in source or b"dialect_resources" in source
    return {"module": as_lists(module), "text": str(module) if has_resources else ""}


def interpret_stablehlo(
    source: bytes, name: str | None, shapes: Shapes, inputs: list[str]
) -> list[str]:
    """Run StableHLO's own reference interpreter. Values are the text of dense attributes."""
    module = _plain(source, name, shapes)
    types = _type_of(functions_in(module)[MAIN]).inputs
    pairs = zip(inputs, types, strict=True)
    arguments = [ir.Attribute.parse(f"{value} : {kind}") for value, kind in pairs]
    return list(map(str, native("_stablehlo").eval_module(module, arguments)))


def from_hlo(text: str) -> str:
    """XLA's own text form as StableHLO, with ops of MHLO for what that cannot say."""
    client = importlib.import_module("jaxlib.xla_client")
    reader: Any = getattr(client, "hlo", None)
    if not hasattr(reader, "hlo_module_from_text"):
        reader = client._xla  # noqa: SLF001
    if "constant({...})" in text:  # the parser would fill it with arbitrary numbers
        raise Unsupported(
            "the HLO has a constant whose values were left out, as {...}; "
            "dump it again with --xla_dump_large_constants"
        )
    try:
        proto = reader.hlo_module_from_text(text).as_serialized_hlo_module_proto()
    except Exception as error:
        raise Unparsable("this release cannot parse the program") from error
    try:
        converted = translations().xla_computation_to_mlir_module(client.XlaComputation(proto))
    except Exception as error:
        raise Unsupported("this release cannot convert the HLO to StableHLO") from error
    return str(parse(converted.encode()))


def _plain(source: bytes, name: str | None, shapes: Shapes) -> Any:
    """Return the module with one entry, static shapes, and CHLO's ops spelled out."""
    module = parse(source)
    public = [each for each, op in functions_in(module).items() if is_public(op)]
    name = (name or "").lstrip("@") or (public[0] if len(public) == 1 else MAIN)
    if any(op.name.startswith("chlo.") for op in walk(module.operation)):
        native("_stablehlo").register_stablehlo_passes()
        passes = "chlo-legalize-to-stablehlo,shape-legalize-to-stablehlo"
        passmanager.PassManager.parse(f"builtin.module(func.func({passes}))").run(module.operation)
    return _static_main(module, name, shapes) or module


def _static_main(module: Any, name: str, shapes: Shapes) -> Any:
    entry = functions_in(module)[name]
    is_dynamic = any("?" in (describe_type(kind)[1] or ()) for kind in _type_of(entry).inputs)
    # jax.export leaves this mark on a module whose shapes are worked out when it is called.
    mark = attributes_of(module.operation).get("jax.uses_shape_polymorphism")
    needs_refining = is_dynamic or str(mark) == "true"
    if name == MAIN and not needs_refining:
        return None
    for function in functions_in(module).values():
        function.attributes["sym_visibility"] = ir.StringAttr.get("private")
    if MAIN in functions_in(module):
        _rename(module, MAIN, "former_main")
    if not needs_refining:
        _rename(module, name, MAIN)
        entry.attributes["sym_visibility"] = ir.StringAttr.get("public")
        return module
    _add_static_caller(module, entry, shapes)
    try:
        refined = translations().refine_polymorphic_shapes(str(module).encode())
    except Exception as error:
        raise Unsupported("XLA needs static shapes, and could not work them out") from error
    return parse(refined)


def _rename(module: Any, old: str, new: str) -> None:
    ir.SymbolTable.replace_all_symbol_uses(old, new, module.operation)
    functions_in(module)[old].attributes["sym_name"] = ir.StringAttr.get(new)


def _add_static_caller(module: Any, entry: Any, shapes: Shapes) -> None:
    kind = _type_of(entry)
    elements = (ir.ShapedType(each).element_type for each in kind.inputs)
    static = list(map(ir.RankedTensorType.get, shapes, elements))
    attributes = {
        "sym_name": ir.StringAttr.get(MAIN),
        "function_type": ir.TypeAttr.get(ir.FunctionType.get(static, list(kind.results))),
    }
    with ir.InsertionPoint(module.body):
        main = ir.Operation.create("func.func", attributes=attributes, regions=1)
    block = main.regions[0].blocks.append(*static)
    with ir.InsertionPoint(block):
        arguments = [
            ir.Operation.create("stablehlo.convert", [declared], [argument]).results[0]
            for declared, argument in zip(kind.inputs, block.arguments, strict=True)
        ]
        callee = {
            "callee": ir.FlatSymbolRefAttr.get(ir.StringAttr(entry.attributes["sym_name"]).value)
        }
        call = ir.Operation.create("func.call", list(kind.results), arguments, callee)
        ir.Operation.create("func.return", [], list(call.results))


def _type_of(function: Any) -> Any:
    return ir.FunctionType(ir.TypeAttr(function.attributes["function_type"]).value)
