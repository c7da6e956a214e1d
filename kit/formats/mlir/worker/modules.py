"""Parsing a module, and walking it."""

import importlib
import os
import re
from collections.abc import Iterator
from typing import Any

from . import jaxlib_dialects

_PACKAGE = os.environ["KIT_MLIR_PACKAGE"]
IS_JAXLIB = _PACKAGE == "jaxlib.mlir"
ir: Any = importlib.import_module(f"{_PACKAGE}.ir")
passmanager: Any = importlib.import_module(f"{_PACKAGE}.passmanager")

FUNCTION_OPS = ("func.func", "util.func")
_NOT_PUBLIC = ("private", "nested")
# The torch dialect has no Python types, so its tensors are read from their text.
_TORCH_TENSOR = re.compile(r"!torch\.v?tensor<\[(.*?)\], ?(complex<\w+>|\w+)>")

# Ops are handled generically, so the dialects' Python modules are not needed. Each request would
# load them again, and in some releases two of them clash.
importlib.import_module(f"{_PACKAGE}._mlir_libs._mlir").globals.dialect_search_modules = []

# Each request is served by a fresh fork, so one context, entered for good, serves them all.
_context = ir.Context()
_context.enable_multithreading(False)
if IS_JAXLIB:
    jaxlib_dialects.register(ir, _context)
_context.__enter__()
ir.Location.unknown().__enter__()


class Unparsable(Exception):
    reason = "unknown-syntax"


def parse(source: bytes) -> Any:
    try:
        if IS_JAXLIB and b"vhlo" in source:
            source = jaxlib_dialects.without_vhlo(source)
        return ir.Module.parse(source)
    except (ir.MLIRError, ValueError) as error:
        # jaxlib's notes quote the whole op.
        cause = ValueError(str(error).partition("note: ")[0]) if IS_JAXLIB else error
        raise Unparsable("this release cannot parse the program") from cause


def functions_in(module: Any) -> dict[str, Any]:
    ops = (op.operation for op in module.body.operations)
    return {string_attribute(op, "sym_name"): op for op in ops if op.name in FUNCTION_OPS}


def is_public(function: Any) -> bool:
    return is_public_visibility(string_attribute(function, "sym_visibility"))


def is_public_visibility(visibility: str) -> bool:
    return visibility not in _NOT_PUBLIC


def keep_only(module: Any, function: Any) -> None:
    """Remove the other functions, and whatever else this one does not need."""
    for other in module.body.operations:
        if other.operation != function and other.operation.name in FUNCTION_OPS:
            other.attributes["sym_visibility"] = ir.StringAttr.get("private")
    passmanager.PassManager.parse("builtin.module(symbol-dce)").run(module.operation)


def line_of(op: Any) -> int | None:
    line = str(op.location).rpartition('":')[2].partition(":")[0]
    return int(line) if line.isdecimal() else None


def string_attribute(op: Any, name: str) -> str:
    return str(ir.StringAttr(op.attributes[name]).value) if name in op.attributes else ""


def walk(op: Any) -> Iterator[Any]:
    """The op, and all those nested in it."""
    yield op
    for region in op.regions:
        for block in region.blocks:
            for inner in block.operations:
                yield from walk(inner.operation)


def describe_type(kind: Any) -> tuple[str, list[int | str] | None]:
    """The element type, and the shape if it is a tensor. A dynamic size is `?`."""
    if found := _TORCH_TENSOR.fullmatch(str(kind)):
        sizes = [size.strip() for size in found[1].split(",") if size.strip()]
        return found[2], [size if size == "?" else int(size) for size in sizes]
    if not str(kind).startswith("tensor<") or str(kind).startswith("tensor<*"):
        return str(kind), None
    tensor = ir.RankedTensorType(kind)
    return str(tensor.element_type), [size if size >= 0 else "?" for size in tensor.shape]
