"""Which ops and inputs each of a function's results is computed from."""

from collections import defaultdict
from typing import Any

from .modules import describe_type, functions_in, ir, parse, walk

_CALLS = ("func.call", "util.call")
_RETURNS = ("func.return", "util.return")
_ACCUMULATING = ("reduce", "reduce_window", "scan", "scatter", "for", "while")


def describe_dataflow(source: bytes, name: str) -> list[dict[str, Any]]:
    """Return each result's `inputs` by position, and its `ops` as `Dataflow.of` takes them."""
    module = parse(source)
    functions = functions_in(module)
    # Values that are made without an op of their own: call results, and functions' arguments.
    stands_for: dict[Any, list[Any]] = defaultdict(list)
    makers = {}
    for function in functions.values():
        for op in walk(function):
            callee = functions.get(_callee(op)) if op.name in _CALLS else None
            if callee is None or not len(callee.regions[0].blocks):
                makers.update(dict.fromkeys(op.results, op))
                continue
            for argument, operand in zip(_arguments(callee), op.operands, strict=True):
                stands_for[argument].append(operand)
            for position, result in enumerate(op.results):
                stands_for[result] += _returned(callee, position)

    entry = functions[name]
    positions = {argument: index for index, argument in enumerate(_arguments(entry))}
    results = len(ir.FunctionType(ir.TypeAttr(entry.attributes["function_type"]).value).results)
    described = []
    for position in range(results):
        pending, seen, ops = _returned(entry, position), set(), {}
        while pending:
            value = pending.pop()
            if value in seen:
                continue
            seen.add(value)
            pending += stands_for.get(value, ())
            if (op := makers.get(value)) is not None:
                ops[op.results[0]] = op
                pending += [*op.operands, *_yielded(op)]
        inputs = sorted(index for value, index in positions.items() if value in seen)
        described.append({"inputs": inputs, "ops": [_describe(op) for op in ops.values()]})
    return described


def _callee(op: Any) -> str:
    return str(ir.FlatSymbolRefAttr(op.attributes["callee"]).value)


def _arguments(function: Any) -> list[Any]:
    return list(function.regions[0].blocks[0].arguments)


def _terminators(op: Any) -> list[Any]:
    blocks = (list(block.operations) for region in op.regions for block in region.blocks)
    return [ops[-1].operation for ops in blocks if ops]


def _returned(function: Any, position: int) -> list[Any]:
    """What may become that result. Anything that is passed along a branch counts."""
    values = []
    for terminator in _terminators(function):
        operands = list(terminator.operands)
        values += [operands[position]] if terminator.name in _RETURNS else operands
    return values


def _yielded(op: Any) -> list[Any]:
    return [value for terminator in _terminators(op) for value in terminator.operands]


def _describe(op: Any) -> dict[str, Any]:
    iterators = str(op.attributes["iterator_types"]) if "iterator_types" in op.attributes else ""
    kind = op.name.rpartition(".")[2]
    return {
        "name": op.name,
        "operands": [describe_type(value.type) for value in op.operands],
        "results": [describe_type(value.type) for value in op.results],
        "reduces": "reduction" in iterators or (kind in _ACCUMULATING and len(op.regions) > 0),
    }
