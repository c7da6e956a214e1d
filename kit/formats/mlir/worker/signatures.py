"""Edits that change what a function takes and returns. The verifier speaks for its callers."""

from collections.abc import Sequence
from typing import Any

from .modules import ir
from .structure import body_of, function_around, maker_of, ops_in, parent_of, set_operands

_POSITIONAL = ("arg_attrs", "res_attrs", "tied_operands", "iree.reflection")


def replace_by_arguments(op: Any) -> None:
    function = function_around(op)
    for result in op.results:
        result.replace_all_uses_with(body_of(function).add_argument(result.type, op.location))
    op.erase()
    _declare(function)


def drop_arguments(function: Any, positions: Sequence[int]) -> None:
    for position in sorted(positions, reverse=True):
        body_of(function).erase_argument(position)
    _declare(function)


def drop_returned(end: Any, positions: Sequence[int]) -> None:
    _return(end, [value for n, value in enumerate(end.operands) if n not in positions])


def return_also(op: Any) -> None:
    end = ops_in(body_of(parent_of(op)))[-1]
    _return(end, [*end.operands, *op.results])


def return_earlier(end: Any, choices: Sequence[tuple[int, int]]) -> None:
    """Return, at each chosen position, the chosen operand of the op that made the value there."""
    values = list(end.operands)
    for position, operand in dict(reversed(choices)).items():
        values[position] = maker_of(values[position]).operands[operand]
    _return(end, values)


def _return(end: Any, values: Sequence[Any]) -> None:
    function = parent_of(end)
    set_operands(end, values)
    _declare(function, [value.type for value in values])


def _declare(function: Any, results: Sequence[Any] | None = None) -> None:
    if results is None:
        results = ir.FunctionType(ir.TypeAttr(function.attributes["function_type"]).value).results
    inputs = [argument.type for argument in body_of(function).arguments]
    kind = ir.FunctionType.get(inputs, list(results))
    function.attributes["function_type"] = ir.TypeAttr.get(kind)
    for stale in _POSITIONAL:
        if stale in function.attributes:
            del function.attributes[stale]
