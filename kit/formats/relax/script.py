"""Put another module in the place of the one to which a script applies its passes."""

import ast
from dataclasses import dataclass

from kit.core.errors import Unsupported
from kit.core.python_syntax import parse_module
from kit.formats.relax.spelling import names_in

PRINTED_NAME = "Module"  # what TVM calls every module that it prints
_DEFINITIONS = (ast.FunctionDef, ast.ClassDef)


@dataclass(frozen=True)
class FirstPass:
    """Where a script first applies a pass."""

    line: int
    end: list[int]  # the line and column at which the call ends
    variables: list[str]  # those that hold the module then


@dataclass(frozen=True)
class Surroundings:
    """What is left of a script without the statements that make its module."""

    before: list[ast.stmt]
    after: list[ast.stmt]

    @classmethod
    def of(cls, script: str, first: FirstPass) -> "Surroundings":
        body = parse_module(script).body
        start = max(index for index, each in enumerate(body) if each.lineno <= first.line)
        after = body[start:]
        if not first.variables:
            _pass_printed_module(after[0], first.end)
        needed = {name for each in after for name in names_in(each)}
        aliases = [name for name in first.variables if name in needed and name != PRINTED_NAME]
        before: list[ast.stmt] = []
        for statement in reversed(body[:start]):
            if (_defined(statement) - {PRINTED_NAME, *first.variables}) & needed:
                before.insert(0, statement)
                needed.update(names_in(statement))
        renaming = parse_module("\n".join(f"{name} = {PRINTED_NAME}" for name in aliases)).body
        return cls(before, [*renaming, *after])


def _defined(statement: ast.stmt) -> set[str]:
    """The names that a statement binds, or whose objects it changes, as `passes.append(p)` does."""
    match statement:
        case ast.Import(names) | ast.ImportFrom(names=names):
            return {(each.asname or each.name).partition(".")[0] for each in names}
        case ast.Expr(ast.Call(ast.Attribute(ast.Name(name)))):
            return {name}
    if isinstance(statement, _DEFINITIONS):
        return {statement.name}
    stored = (n for n in ast.walk(statement) if isinstance(getattr(n, "ctx", None), ast.Store))
    return {name for target in stored for name in names_in(target)}


def _pass_printed_module(statement: ast.stmt, end: list[int]) -> None:
    """Put the printed module in place of one that no variable holds, as in `Pass()(make())`."""
    for node in ast.walk(statement):
        is_the_call = isinstance(node, ast.Call) and [node.end_lineno, node.end_col_offset] == end
        if is_the_call and isinstance(node, ast.Call) and len(node.args) == 1:
            node.args = [ast.Name(PRINTED_NAME, ast.Load())]
            return
    raise Unsupported("the script's module cannot be told apart from its passes")
