"""A module as plain lists and text, for the interpreter."""

import contextlib
from typing import Any

from .modules import describe_type, parse, passmanager
from .structure import attributes_of


def export_module(source: bytes) -> dict[str, Any]:
    module = parse(source)
    if b"linalg." in source:
        with contextlib.suppress(Exception):  # the ops then stay named, and are not known
            pipeline = "builtin.module(linalg-generalize-named-ops)"
            passmanager.PassManager.parse(pipeline).run(module.operation)
    return as_lists(module)


def as_lists(module: Any) -> dict[str, Any]:
    return _op(module.operation, {})


def _attributes(op: Any) -> dict[str, str]:
    if op.name.endswith("hlo.constant") and "complex<" in str(op.results[0].type):
        # Some bindings end the process when they are asked for such an attribute.
        text = op.get_asm(print_generic_op_form=True, use_local_scope=True, assume_verified=True)
        return {"value": text.partition("{value = ")[2].partition("}")[0]}
    return {name: str(each) for name, each in attributes_of(op).items()}


def _op(op: Any, numbers: dict[Any, int]) -> dict[str, Any]:
    def number(value: Any) -> int:
        return numbers.setdefault(value, len(numbers))

    def block(each: Any) -> dict[str, Any]:
        return {
            "arguments": [number(argument) for argument in each.arguments],
            "ops": [_op(inner.operation, numbers) for inner in each.operations],
        }

    return {
        "name": op.name,
        "operands": [number(value) for value in op.operands],
        "results": [number(value) for value in op.results],
        "types": [describe_type(value.type) for value in op.results],
        "operand_types": [describe_type(value.type) for value in op.operands],
        "attributes": _attributes(op),
        "regions": [[block(each) for each in region.blocks] for region in op.regions],
    }
