"""Which ops and inputs each of a Relax function's results is computed from."""

import re
from typing import Any

from tvm import relax

from . import kernels, modules

_FLOAT = re.compile(r"\bb?float\d+\w*")


def describe_dataflow(source: dict[str, Any], name: str, given: int | None) -> list[dict[str, Any]]:
    """Return each result's `inputs` by position, and its `ops` as `Dataflow.of` takes them."""
    module = modules.load(source)
    function = module[name]
    if modules.has_only_kernels(module):
        return _of_kernel(function, given)
    bound = _bindings(function)
    positions = {parameter: index for index, parameter in enumerate(function.params)}
    described = []
    for result in _results(function.body.body, bound):
        pending, seen, ops = [result], set(), []
        while pending:
            expression = pending.pop()
            ops += _ops_in(expression, module)
            for variable in relax.analysis.all_vars(expression):
                if variable not in seen:
                    seen.add(variable)
                    pending += [bound[variable]] if variable in bound else []
        inputs = sorted(index for variable, index in positions.items() if variable in seen)
        tensors = len(modules.leaves(modules.type_of(result)))
        described += [{"inputs": inputs, "ops": ops}] * tensors
    return described


def _of_kernel(kernel: Any, given: int | None) -> list[dict[str, Any]]:
    inputs, outputs = kernels.describe(kernel, given)
    operands = [tensor[1:] for tensor in inputs]
    return [
        {"inputs": list(range(len(inputs))), "ops": _as_one_op(kernel, operands, shape)}
        for _, _, shape in outputs
    ]


def _as_one_op(function: Any, operands: list[Any], shape: Any) -> list[dict[str, Any]]:
    """A function that is taken whole may sum, and round to any type that it names."""
    return [
        {"name": "tir.kernel", "operands": operands, "results": [(element, shape)], "reduces": True}
        for element in set(_FLOAT.findall(function.script()))
    ]


def _bindings(function: Any) -> dict[Any, Any]:
    return {each.var: each.value for block in function.body.blocks for each in block.bindings}


def _results(expression: Any, bound: dict[Any, Any]) -> list[Any]:
    """The fields of the returned tuple, where the function itself puts it together."""
    value = expression
    while isinstance(value, relax.Var) and value in bound:
        value = bound[value]
    if isinstance(value, relax.Tuple):
        return [result for field in value.fields for result in _results(field, bound)]
    return [expression]


def _ops_in(expression: Any, module: Any) -> list[dict[str, Any]]:
    calls: list[Any] = []
    relax.analysis.post_order_visit(expression, calls.append)
    ops = []
    for call in (each for each in calls if isinstance(each, relax.Call)):
        operands = [tensor for argument in call.args for tensor in _tensors(argument)]
        results = _tensors(call)
        callees = [each for each in (call.op, *call.args) if isinstance(each, relax.GlobalVar)]
        if not callees:
            name = str(getattr(call.op, "name", "relax.call_packed"))
            ops.append({"name": name, "operands": operands, "results": results, "reduces": False})
            continue
        ops += _as_one_op(module[callees[0]], operands, results[0][1] if results else [])
    return ops


def _tensors(expression: Any) -> list[Any]:
    leaves = modules.leaves(modules.type_of(expression))
    return [tensor for tensor in map(modules.describe_tensor, leaves) if tensor[0]]
