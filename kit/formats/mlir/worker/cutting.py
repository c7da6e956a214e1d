"""Describe a function as a graph of its top-level ops, and rebuild it from some of them."""

from typing import Any

from .modules import describe_type, functions_in, ir, keep_only, line_of, parse, walk

_REBUILT = ("function_type", "arg_attrs", "res_attrs", "tied_operands", "iree.reflection")
# These make tensors whose contents are undefined or fixed, so recording them would mislead.
_NOT_COMPUTED = ("tensor.empty", "flow.tensor.empty", "torch.aten.empty.memory_format")


def describe_graph(source: bytes, name: str) -> dict[str, Any]:
    module = parse(source)
    [block] = functions_in(module)[name].regions[0].blocks
    names = {value: name for name, value in _named_values(block).items()}
    *ops, terminator = (op.operation for op in block.operations)
    computing = (op for op in ops if len(op.operands) and op.name not in _NOT_COMPUTED)
    typed = [*block.arguments, *(result for op in computing for result in op.results)]

    def used_by(op: Any) -> list[str]:
        return [names[value] for inner in walk(op) for value in inner.operands if value in names]

    return {
        "inputs": [names[argument] for argument in block.arguments],
        "outputs": [names[value] for value in terminator.operands],
        "nodes": [[_label(op), used_by(op), [names[v] for v in op.results]] for op in ops],
        "types": {names[value]: (str(value.type), describe_type(value.type)) for value in typed},
    }


def extract(source: bytes, name: str, cut: dict[str, Any], generic: bool) -> str:
    """The module with the function cut down; `cut` has the fields of `kit.core.graph.Cut`."""
    module = parse(source)
    function = functions_in(module)[name]
    [old_block] = function.regions[0].blocks
    values = _named_values(old_block)
    *ops, terminator = (op.operation for op in old_block.operations)

    inputs, outputs = ([values[each].type for each in cut[side]] for side in ("inputs", "outputs"))
    named = (function.attributes[index] for index in range(len(function.attributes)))
    attributes = {each.name: each.attr for each in named if each.name not in _REBUILT}
    attributes["function_type"] = ir.TypeAttr.get(ir.FunctionType.get(inputs, outputs))
    new = ir.Operation.create(
        function.name, attributes=attributes, regions=1, ip=ir.InsertionPoint(function)
    )
    block = ir.Block.create_at_start(new.regions[0], inputs)
    for replaced, other in cut["aliases"].items():
        values[replaced].replace_all_uses_with(values[other])
    for replaced, argument in zip(cut["inputs"], block.arguments, strict=True):
        values[replaced].replace_all_uses_with(argument)
        values[replaced] = argument
    for index in cut["nodes"]:
        block.append(ops[index])
    results = [values[each] for each in cut["outputs"]]
    ir.Operation.create(terminator.name, operands=results, ip=ir.InsertionPoint(block))
    function.erase()

    module.operation.verify()
    keep_only(module, new)
    return str(module.operation.get_asm(print_generic_op_form=generic))


def _named_values(block: Any) -> dict[str, Any]:
    values = {f"arg{index}": argument for index, argument in enumerate(block.arguments)}
    for index, op in enumerate(block.operations):
        values.update({f"v{index}_{n}": value for n, value in enumerate(op.operation.results)})
    return values


def _label(op: Any) -> str:
    for key in ("entry_points", "callee", "name"):
        if key in op.attributes:
            return f"{op.name} {str(op.attributes[key]).strip('[]').split('::')[-1]}"
    return f"{op.name} (line {line})" if (line := line_of(op)) else str(op.name)
