"""Read the bindings of a Relax function that TVM has printed."""

import ast
import copy
from collections.abc import Mapping
from dataclasses import dataclass

from kit.core.errors import Unsupported
from kit.core.python_syntax import parse_module
from kit.formats.relax.spelling import names_in

# Without the rest of the function, what these give is undefined.
_UNSAFE_TO_CUT = ("alloc_tensor", "alloc_storage")


@dataclass(frozen=True)
class Binding:
    name: str
    label: str
    operands: tuple[str, ...]
    statement: ast.stmt  # without the type, which TVM infers
    block: int | None  # which dataflow block it is in


class Body:
    def __init__(self, function: ast.FunctionDef) -> None:
        self.bindings: list[Binding] = []
        self.results: list[str] = []
        self.attributes: dict[str, ast.expr] = {}
        self.sizes: dict[str, str] = {}  # the type of each symbolic size
        self.types: dict[str, ast.expr] = {}
        self._origins: dict[str, str] = {}  # the value whose type first has each symbolic size
        self._names: dict[str, str] = {}  # two dataflow blocks may print the same name
        for parameter in function.args.args:
            self._define(parameter.arg, parameter.annotation)
        for position, statement in enumerate(function.body):
            if isinstance(statement, ast.With):
                for each in statement.body:
                    self._read(each, position)
            else:
                self._read(statement, None)

    def _read(self, statement: ast.stmt, block: int | None) -> None:
        statement = renamed(statement, self._names)
        match statement:
            case ast.Expr(ast.Call(ast.Attribute(attr="func_attr"), [ast.Dict(keys, values)])):
                pairs = zip(keys, values, strict=True)
                self.attributes = {ast.literal_eval(key): value for key, value in pairs if key}
            case ast.Expr(ast.Call(ast.Attribute(attr="output"))) | ast.Assign([ast.Name("cls")]):
                pass
            case ast.Assign([ast.Name(size)], ast.Call(ast.Attribute(ast.Name("T"), dtype), [])):
                self.sizes[size] = dtype
            case ast.AnnAssign(ast.Name(name), declared, ast.expr() as value):
                self._bind(name, value, declared, block)
            case ast.Assign([ast.Name(name)], value):
                is_kernel_call = isinstance(value, ast.Call) and _op_of(value) == "R.call_tir"
                self._bind(name, value, value.args[2] if is_kernel_call else None, block)  # type: ignore[attr-defined]
            case ast.If(body=[*_, ast.AnnAssign(ast.Name(name), declared)]):
                operands = self._operands(statement)
                self.bindings.append(Binding(name, f"{name} = if", operands, statement, block))
                self._define(name, declared)
            case ast.Return(ast.expr() as value):
                self.results = self._fields(value)
            case _:
                raise Unsupported("a Relax function with side effects cannot be taken apart")

    def _bind(
        self, printed: str, value: ast.expr, declared: ast.expr | None, block: int | None
    ) -> None:
        if _op_of(value).endswith(_UNSAFE_TO_CUT):
            raise Unsupported("a Relax function that allocates its tensors cannot be taken apart")
        name = self._names[printed] = (
            f"{printed}_in_{block}" if printed in self._defined() else printed
        )
        (statement,) = parse_module(f"{name} = {ast.unparse(value)}").body
        label = f"{name} = {_op_of(value)}"
        if _op_of(value) == "R.call_tir" and isinstance(value, ast.Call):
            label += f"({ast.unparse(value.args[0]).removeprefix('cls.')})"
        self.bindings.append(Binding(name, label, self._operands(value), statement, block))
        self._define(name, declared)

    def _define(self, name: str, declared: ast.expr | None) -> None:
        if declared is None:
            return
        self.types[name] = declared
        quoted = [each.value for each in ast.walk(declared) if isinstance(each, ast.Constant)]
        for size in (*names_in(declared), *quoted):
            self._origins.setdefault(str(size), name)

    def _defined(self) -> set[str]:
        return {*self.types, *(each.name for each in self.bindings)}

    def _operands(self, node: ast.AST) -> tuple[str, ...]:
        """Return a node's operands, with the values from which it takes its symbolic sizes."""
        names, defined = names_in(node), self._defined()
        origins = (self._origins[n] for n in names if n in self.sizes and n in self._origins)
        return tuple(dict.fromkeys([*(name for name in names if name in defined), *origins]))

    def _fields(self, value: ast.expr) -> list[str]:
        if isinstance(value, ast.Tuple):
            return [name for field in value.elts for name in self._fields(field)]
        if not isinstance(value, ast.Name):
            return []
        for each in self.bindings:
            match each.statement:
                case ast.Assign(value=ast.Tuple() as fields) if each.name == value.id:
                    self.bindings.remove(each)
                    return self._fields(fields)
        return [value.id]


def renamed(statement: ast.stmt, names: Mapping[str, str]) -> ast.stmt:
    """A copy that reads other variables."""
    result = copy.deepcopy(statement)
    for node in ast.walk(result):
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load):
            node.id = names.get(node.id, node.id)
    return result


def _op_of(value: ast.expr) -> str:
    return ast.unparse(value.func if isinstance(value, ast.Call) else value)
