"""Child process, under a release's Python: describe or cut a function with its MLIR bindings.

Usage: graph_worker.py SOURCE FUNCTION RESULT [CUT]. It must not import the kit.
"""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from iree.compiler import ir, passmanager

_REBUILT = ("function_type", "arg_attrs", "res_attrs", "tied_operands", "iree.reflection")
# These make tensors whose contents are undefined or fixed, so recording them would mislead.
_NOT_COMPUTED = ("tensor.empty", "flow.tensor.empty", "torch.aten.empty.memory_format")


def operands(op: Any) -> Iterator[Any]:
    yield from op.operands
    for region in op.regions:
        for block in region.blocks:
            for inner in block.operations:
                yield from operands(inner.operation)


def label(op: Any) -> str:
    for key in ("entry_points", "callee", "name"):
        if key in op.attributes:
            return f"{op.name} {str(op.attributes[key]).strip('[]').split('::')[-1]}"
    line = str(op.location).rpartition('":')[2].partition(":")[0]
    return f"{op.name} (line {line})" if line.isdecimal() else str(op.name)


def describe(block: Any, values: dict[str, Any]) -> dict[str, Any]:
    names = {value: name for name, value in values.items()}
    *ops, terminator = (op.operation for op in block.operations)
    made = [
        result
        for op in ops
        if len(op.operands) and op.name not in _NOT_COMPUTED
        for result in op.results
    ]
    return {
        "inputs": [names[argument] for argument in block.arguments],
        "outputs": [names[value] for value in terminator.operands],
        "nodes": [
            [
                label(op),
                [names[v] for v in operands(op) if v in names],
                [names[v] for v in op.results],
            ]
            for op in ops
        ],
        "types": {names[value]: str(value.type) for value in (*block.arguments, *made)},
    }


def rebuild(module: Any, function: Any, values: dict[str, Any], cut: dict[str, Any]) -> None:
    *ops, terminator = (op.operation for op in function.regions[0].blocks[0].operations)
    inputs, outputs = ([values[name].type for name in cut[side]] for side in ("inputs", "outputs"))
    named = (function.attributes[index] for index in range(len(function.attributes)))
    attributes = {each.name: each.attr for each in named if each.name not in _REBUILT}
    attributes["function_type"] = ir.TypeAttr.get(ir.FunctionType.get(inputs, outputs))
    new = ir.Operation.create(
        function.name, attributes=attributes, regions=1, ip=ir.InsertionPoint(function)
    )
    block = ir.Block.create_at_start(new.regions[0], inputs)
    for name, other in cut["aliases"].items():
        values[name].replace_all_uses_with(values[other])
    for name, argument in zip(cut["inputs"], block.arguments, strict=True):
        values[name].replace_all_uses_with(argument)
        values[name] = argument
    for index in cut["nodes"]:
        block.append(ops[index])
    results = [values[name] for name in cut["outputs"]]
    ir.Operation.create(terminator.name, operands=results, ip=ir.InsertionPoint(block))
    function.erase()
    for other in module.body.operations:
        if other.operation != new and other.operation.name in ("func.func", "util.func"):
            other.attributes["sym_visibility"] = ir.StringAttr.get("private")
    module.operation.verify()
    passmanager.PassManager.parse("builtin.module(symbol-dce)").run(module.operation)


def main(source: Path, name: str, result: Path, cut: str | None) -> None:
    with ir.Context(), ir.Location.unknown():
        module = ir.Module.parse(source.read_bytes())
        function = ir.SymbolTable(module.operation)[name].operation
        [block] = function.regions[0].blocks
        values = {f"arg{index}": argument for index, argument in enumerate(block.arguments)}
        for index, op in enumerate(block.operations):
            values.update({f"v{index}_{n}": value for n, value in enumerate(op.operation.results)})
        if cut is None:
            result.write_text(json.dumps(describe(block, values)))
        else:
            request = json.loads(Path(cut).read_text())
            rebuild(module, function, values, request)
            result.write_text(module.operation.get_asm(print_generic_op_form=request["generic"]))


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2], Path(sys.argv[3]), next(iter(sys.argv[4:]), None))
