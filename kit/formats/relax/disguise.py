"""A Relax script without its owner's names and weights. The script is parsed, and never run."""

import ast
import copy
import re
from collections.abc import Collection, Iterator, Mapping
from typing import Any

import numpy as np

from kit.core.disguise import Disguised, NeutralNames
from kit.core.errors import Untested
from kit.core.python_syntax import parse_expression, parse_module
from kit.core.values.arrays import Array, dtype_named
from kit.execution.fingerprints import files_quoted_in
from kit.formats.relax.constants import with_constants

MOST_VALUES_OF_A_SHAPE = 16
_NEUTRAL = (
    r"main|Module|mod|cls|self|forward|metadata|_|__\w+__|[a-z]\d?|(?:lv|gv|v_?[a-z]*?ax|ax)\d*"
    r"|transform_module|transform_function|visit_\w+_"
)
_KEYWORDS = re.compile(
    r"(?:b?float|u?int)\d+\w*|bool|handle|void|llvm|cpu|global|local|shared|[SR]{1,8}|root"
    r"|global_symbol|num_input|op_pattern|(?:tirx?|s_tir|relax)\.[a-z_.]+|[NCDHWOI]{3,5}|constant"
)
_MAKES_A_TENSOR = re.compile(r"const|(?:as)?array|(?:as_)?[tT]ensor|b?float\d+")
_SIZE_EXPRESSION = re.compile(r"[\w\s+*/%(),.-]+", re.ASCII)
_WORD = re.compile(r"[A-Za-z_]\w*")
_DEFINITIONS = (ast.FunctionDef, ast.ClassDef)


class RelaxDisguise:
    def __init__(self, source: bytes) -> None:
        """Take the program apart, or raise `Untested` if it has weights that cannot be found."""
        if files_quoted_in(source):
            raise Untested("it reads a file")
        self._tree = tree = with_constants(parse_module(source))
        for node in ast.walk(tree):
            if isinstance(node, (ast.Module, *_DEFINITIONS)):
                node.body = [each for each in node.body if not _is_remark(each)] or [ast.Pass()]
        self.weights = [array for _, array in _weights(tree)]
        self._callables = {n.name for n in ast.walk(tree) if isinstance(n, _DEFINITIONS)}
        self._members = self._callables | {
            n.attr for n in ast.walk(tree) if isinstance(n, ast.Attribute) and _is_stored(n)
        }
        self._bound = self._callables | set(_variables(tree))
        words = (node.value for node in _strings(tree))
        self.doubtful = list(dict.fromkeys(w for w in words if not self._is_of_variables(w)))

    def apply(self, weights: Mapping[int, Array], keywords: Collection[str]) -> Disguised:
        tree, names = copy.deepcopy(self._tree), NeutralNames(_NEUTRAL)
        new = {node: weights[n] for n, (node, _) in enumerate(_weights(tree)) if n in weights}
        _Replacer(new).visit(tree)
        for node in _strings(tree):
            if self._is_of_variables(word := node.value):
                node.value = _WORD.sub(lambda found: self._variable(found[0], names), word)
            elif word not in keywords:
                node.value = names(word, "name")
        calls = [node for node in ast.walk(tree) if isinstance(node, ast.Call)]
        for call in calls:
            if isinstance(call.func, ast.Name) and call.func.id in self._callables:
                for keyword in call.keywords:
                    keyword.arg = keyword.arg and self._variable(keyword.arg, names)
        imported = set(_imported(tree))
        for each in ast.walk(tree):
            self._rename(each, names, imported)
        text = ast.unparse(ast.fix_missing_locations(tree))
        return Disguised(f"{text}\n".encode(), names.given)

    def _rename(self, node: ast.AST, names: NeutralNames, imported: set[str]) -> None:
        match node:
            case ast.FunctionDef() | ast.ClassDef():
                node.name = names(node.name, "function")
            case ast.Name():
                node.id = self._variable(node.id, names)
            case ast.arg():
                node.arg = self._variable(node.arg, names)
            case ast.Attribute() if node.attr in self._members:
                # A kernel may be called `add`, and `R.add` is still TVM's.
                if ast.unparse(node.value).partition(".")[0] not in imported:
                    node.attr = names(node.attr, "function")
            case ast.Global() | ast.Nonlocal():
                node.names = [self._variable(name, names) for name in node.names]

    def _variable(self, name: str, names: NeutralNames) -> str:
        kind = "function" if name in self._callables else "value"
        return names(name, kind) if name in self._bound else name

    def _is_of_variables(self, text: str) -> bool:
        """Whether a string is a variable's name, or a size such as `n * 2`."""
        words = set(_WORD.findall(text)) - {"T", "min", "max"}
        return bool(words and _SIZE_EXPRESSION.fullmatch(text)) and words <= self._bound


class _Replacer(ast.NodeTransformer):
    def __init__(self, new: Mapping[ast.expr, Array]) -> None:
        self._new = new

    def visit(self, node: ast.AST) -> ast.AST:
        if not isinstance(node, ast.expr) or node not in self._new:
            return self.generic_visit(node)
        if _is_hex(node):
            return ast.Constant(f"0x{self._new[node].tobytes().hex().upper()}")
        text = re.sub(r"inf|nan", r"float('\g<0>')", repr(self._new[node].tolist()))
        return parse_expression(text)


def _is_remark(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)


def _is_stored(node: ast.Name | ast.Attribute) -> bool:
    return isinstance(node.ctx, ast.Store)


def _is_hex(node: ast.AST) -> bool:
    text = node.value if isinstance(node, ast.Constant) else None
    return isinstance(text, str) and bool(re.fullmatch(r"0x[0-9A-F]{32,}", text))


def _imported(tree: ast.Module) -> Iterator[str]:
    yield from ("tvm", "relax", "I", "R", "T")  # a script has these without importing them
    for node in ast.walk(tree):
        if isinstance(node, ast.alias):
            yield (node.asname or node.name).partition(".")[0]


def _variables(tree: ast.Module) -> Iterator[str]:
    imported = set(_imported(tree))
    for node in ast.walk(tree):
        if isinstance(node, ast.Name) and _is_stored(node) and node.id not in imported:
            yield node.id
        elif isinstance(node, ast.arg) and node.arg not in imported:
            yield node.arg
        elif isinstance(node, ast.Call) and ast.unparse(node.func) in ("R.Tensor", "R.Shape"):
            for size in getattr(node.args[0], "elts", ()) if node.args else ():
                if isinstance(size, ast.Constant) and str(size.value).isidentifier():
                    yield str(size.value)


def _strings(tree: ast.Module) -> list[Any]:
    """Return the strings that are not plainly keywords or weights."""
    constants = [node for node in ast.walk(tree) if isinstance(node, ast.Constant)]
    if any(isinstance(node.value, bytes) for node in constants):
        raise Untested("it has bytes whose meaning the kit cannot tell")
    return [
        node
        for node in constants
        if isinstance(node.value, str) and node.value not in ("", "inf", "-inf", "nan")
        if not _KEYWORDS.fullmatch(node.value) and not _is_hex(node)
    ]


def _weights(node: ast.AST, is_data: bool = False) -> Iterator[tuple[ast.expr, Array]]:
    """Yield each literal of numbers that is not a shape or a setting, with its values."""
    match node:
        case ast.Call(ast.Attribute(attr="frombuffer"), [raw, ast.Constant(str(name))]):
            for text in filter(_is_hex, ast.walk(raw)):
                assert isinstance(text, ast.Constant)
                data = bytes.fromhex(str(text.value)[2:])
                yield text, np.frombuffer(data, dtype_named(name) or np.uint8)
            return
        case ast.Call(ast.Attribute(attr=name) | ast.Name(name), [first, *rest], keywords):
            yield from _weights(first, bool(_MAKES_A_TENSOR.fullmatch(name)) and not _is_type(node))
            for child in (node.func, *rest, *keywords):
                yield from _weights(child)
            return
        case ast.List() | ast.Tuple() | ast.Constant() | ast.UnaryOp():
            if (array := _numbers(node)) is not None:
                is_list_of_floats = array.ndim and array.dtype.kind == "f"
                if is_data or is_list_of_floats or array.size > MOST_VALUES_OF_A_SHAPE:
                    yield node, array
                return
    if _is_hex(node):
        raise Untested("it has weights whose type the kit cannot tell")
    for child in ast.iter_child_nodes(node):
        yield from _weights(child, is_data and isinstance(node, ast.List | ast.Tuple))


def _is_type(call: ast.Call) -> bool:
    return ast.unparse(call.func) in ("R.Tensor", "nn.spec.Tensor", "spec.Tensor")


def _numbers(node: ast.expr) -> Array | None:
    try:
        array = np.array(ast.literal_eval(node))
    except (ValueError, TypeError):
        return None
    return array if array.dtype.kind in "bif" else None
