"""Functions that a compiler has wrapped to take and return `!hal.buffer_view`, and not tensors."""

import re
from typing import Any

from .modules import functions_in, ir, keep_only, parse, walk

BUFFER_VIEW = "!hal.buffer_view"
_IMPORTS = ("hal.tensor.import", "stream.tensor.import")
_EXPORTS = ("hal.tensor.export", "stream.tensor.export")
_DECLARED = re.compile(r"%(input|output)\d+: ([^%]*?)(?: \{[^%]*\})?(?:, (?=%)|\)(?: -> \(|$))")


def tensor_types(module: Any, function: Any) -> tuple[list[Any], list[Any]]:
    """The argument and result types, each buffer view as its tensor wherever the IR tells."""
    kind = ir.FunctionType(ir.TypeAttr(function.attributes["function_type"]).value)
    inputs, outputs = list(kind.inputs), list(kind.results)
    if not any(BUFFER_VIEW in str(each) for each in (*inputs, *outputs)):
        return inputs, outputs
    for side, declared in zip((inputs, outputs), _declared_types(function), strict=True):
        if len(declared) == len(side):
            side[:] = declared
    # Where they are still there, these ops know better: a type may have been demoted since.
    body = _body(module, function)
    for position, argument in enumerate(_arguments(body)[: len(inputs)]):
        for op in (op for op in walk(body) if op.name in _IMPORTS and op.operands[0] == argument):
            inputs[position] = _encoding(op, "target_encoding", "result_encoding")
    for position, value in enumerate(_returned(body)[: len(outputs)]):
        for op in (op for op in walk(body) if op.name in _EXPORTS and op.results[0] == value):
            outputs[position] = _encoding(op, "source_encoding")
    return inputs, outputs


def as_tensor_function(source: bytes, name: str) -> str:
    """The module with that function on tensors again. Raises if it has been lowered too far."""
    module = parse(source)
    function = functions_in(module)[name]
    inputs, outputs = tensor_types(module, function)
    body = _body(module, function)
    [old_block] = body.regions[0].blocks
    *ops, terminator = (op.operation for op in old_block.operations)
    attributes = {
        "sym_name": ir.StringAttr.get(name),
        "function_type": ir.TypeAttr.get(ir.FunctionType.get(inputs, outputs)),
    }
    new = ir.Operation.create(
        function.name, attributes=attributes, regions=1, ip=ir.InsertionPoint(function)
    )
    block = ir.Block.create_at_start(new.regions[0], inputs)
    for old, argument in zip(old_block.arguments, block.arguments, strict=False):
        old.replace_all_uses_with(argument)
    for op in ops:
        if op.name in ("hal.tensor.import", "hal.tensor.export", "hal.tensor.barrier"):
            for result, operand in zip(op.results, op.operands, strict=False):
                result.replace_all_uses_with(operand)
        elif op.name == "hal.buffer_view.dim":
            op.results[0].replace_all_uses_with(_dimension(op, ir.InsertionPoint(block)))
        else:
            block.append(op)
    ir.Operation.create(
        terminator.name, operands=list(terminator.operands), ip=ir.InsertionPoint(block)
    )
    if body != function:
        body.erase()
    function.erase()
    module.operation.verify()
    keep_only(module, new)
    return str(module.operation.get_asm(use_local_scope=True))


def _dimension(op: Any, place: Any) -> Any:
    index = ir.IndexType.get()
    attributes = {"value": op.attributes["index"]}
    axis = ir.Operation.create("arith.constant", [index], attributes=attributes, ip=place)
    operands = [op.operands[0], axis.results[0]]
    return ir.Operation.create("tensor.dim", [index], operands, ip=place).results[0]


def _body(module: Any, function: Any) -> Any:
    """Return the function that does the work.

    The torch front end leaves a function that only waits for its asynchronous twin.
    """
    name = ir.StringAttr(function.attributes["sym_name"]).value
    return functions_in(module).get(f"{name}$async", function)


def _arguments(function: Any) -> list[Any]:
    return [value for block in list(function.regions[0].blocks)[:1] for value in block.arguments]


def _returned(function: Any) -> list[Any]:
    returns = [op for op in walk(function) if op.name in ("func.return", "util.return")]
    return list(returns[-1].operands) if returns else []


def _encoding(op: Any, *names: str) -> Any:
    return next(ir.TypeAttr(op.attributes[n]).value for n in names if n in op.attributes)


def _declared_types(function: Any) -> tuple[list[Any], list[Any]]:
    sides: dict[str, list[Any]] = {"input": [], "output": []}
    if "iree.reflection" in function.attributes:
        reflection = ir.DictAttr(function.attributes["iree.reflection"])
        if "iree.abi.declaration" in reflection:
            declaration = ir.StringAttr(reflection["iree.abi.declaration"]).value
            for side, text in _DECLARED.findall(declaration):
                sides[side].append(ir.Type.parse(text))
    return sides["input"], sides["output"]
