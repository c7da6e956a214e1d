"""Dynamic dimensions that are written as arithmetic on others, such as `n + 1`."""

import ast
import operator
from collections.abc import Callable, Mapping

from kit.core.python_syntax import parse_expression

_OPERATORS: dict[type, Callable[[int, int], int]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.FloorDiv: operator.floordiv,
    ast.Div: operator.floordiv,
    ast.Mod: operator.mod,
}
_FUNCTIONS: dict[str, Callable[..., int]] = {
    "int32": int,
    "int64": int,
    "floor": int,
    "min": min,
    "max": max,
    "floordiv": operator.floordiv,
    "floormod": operator.mod,
}


def size_of(dimension: str, sizes: Mapping[str, int], default: int | None = None) -> int | None:
    """The size that an expression stands for, where a name not in `sizes` has size `default`.

    None if a name has no size, or the text is not arithmetic and so is itself a name.
    """

    def value(node: ast.expr) -> int:
        match node:
            case ast.Constant(int() as number):
                return number
            case ast.Name(name) if default is not None:
                return sizes.get(name, default)
            case ast.Name(name):
                return sizes[name]
            case ast.BinOp(left, operation, right):
                return _OPERATORS[type(operation)](value(left), value(right))
            case ast.Call(ast.Name(name) | ast.Attribute(attr=name), arguments):
                return _FUNCTIONS[name.lower()](*map(value, arguments))
        raise ValueError(node)

    try:
        return value(parse_expression(dimension.strip()))
    except (SyntaxError, ValueError, KeyError, TypeError, ZeroDivisionError):
        return None
