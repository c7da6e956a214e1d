"""Rewrite TVMScript that one release printed, so that another can parse it."""

import ast
from dataclasses import dataclass

from kit.core.python_syntax import parse_expression, parse_module
from kit.formats.relax.constants import with_constants

# Each old name, with the new one.
_TIRX_NAMES = {"block": "sblock", "block_attr": "sblock_attr"}
_TYPE_KEYWORDS = {"sinfo_args": "ty_args", "out_sinfo": "out_ty"}
_RESULT_TYPES = ("sinfo_args", "ty_args")


@dataclass(frozen=True)
class Dialect:
    tirx: bool  # from 0.25, when `tir` was split into `tirx` and `s_tir`
    plain_types: bool  # from 0.26, in place of struct info


def respelled(text: str, dialect: Dialect) -> str:
    """Where one spelling suits every release, that is the one chosen."""
    try:
        tree = with_constants(parse_module(text))
    except SyntaxError:
        return text  # the parser will say so
    sizes = _take_type_variables(tree)
    for function in [node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef)]:
        _declare(function, sizes)
        if not is_kernel(function):
            quote_sizes(function, sizes)
            continue
        _respell_kernel(function, dialect.tirx)
        _match_symbolic_buffers(function)
    for node in ast.walk(tree):
        _respell_types(node, dialect.plain_types)
    return ast.unparse(ast.fix_missing_locations(tree)) + "\n"


def is_kernel(function: ast.FunctionDef) -> bool:
    return any("prim_func" in ast.unparse(each) for each in function.decorator_list)


def names_in(node: ast.AST) -> list[str]:
    return list(dict.fromkeys(each.id for each in ast.walk(node) if isinstance(each, ast.Name)))


def _respell_types(node: ast.AST, is_new: bool) -> None:
    match node:
        case ast.Attribute(ast.Name("R"), "Any" | "Object"):
            node.attr = "Any" if is_new else "Object"
        case ast.Call(
            ast.Attribute(attr="call_tir"), [_, _], [ast.keyword("out_sinfo" | "out_ty"), *_]
        ):
            node.args.append(node.keywords.pop(0).value)
        case ast.Call(ast.Attribute(attr="alloc_tensor" | "alloc_storage")):
            # Some releases print the type of the result here, and none parses it.
            node.keywords = [each for each in node.keywords if each.arg not in _RESULT_TYPES]
            if not is_new:
                node.args = [_as_prim_value(each) for each in node.args]
        case ast.keyword(str(name)):
            node.arg = _renamed(name, _TYPE_KEYWORDS, is_new)


def _as_prim_value(argument: ast.expr) -> ast.expr:
    match argument:
        case ast.Constant(int(number)):
            return parse_expression(f"R.prim_value({number})")
    return argument


def _respell_kernel(kernel: ast.FunctionDef, is_new: bool) -> None:
    decorator = kernel.decorator_list[0]
    call = decorator if isinstance(decorator, ast.Call) else ast.Call(decorator, [], [])
    # Only the old releases print no `s_tir` for a kernel of theirs.
    if any(keyword.arg == "s_tir" for keyword in call.keywords) == is_new:
        return
    call.keywords = [keyword for keyword in call.keywords if keyword.arg != "s_tir"]
    if is_new:
        if "tirx." in ast.unparse(kernel):
            return  # it is new already, and is written in tirx proper
        call.keywords.append(ast.keyword("s_tir", ast.Constant(True)))
    kernel.decorator_list[0] = call
    names = {**_TIRX_NAMES, "alloc_buffer": "sblock_alloc_buffer"}
    old, new = ("tir.", "tirx.") if is_new else ("tirx.", "tir.")
    for node in ast.walk(kernel):
        match node:
            case ast.Attribute(ast.Name("T"), name):
                node.attr = _renamed(name, names, is_new)
            case ast.Constant(str(key)) if key.startswith(old):
                node.value = new + key.removeprefix(old)


def _renamed(name: str, names: dict[str, str], is_new: bool) -> str:
    return (names if is_new else {new: old for old, new in names.items()}).get(name, name)


def _take_type_variables(tree: ast.Module) -> list[str]:
    """0.27 declares a symbolic size outside the module."""
    sizes = []
    for statement in tree.body[:]:
        match statement:
            case ast.Assign([ast.Name(name)], ast.Call(ast.Name("TypeVar"))):
                sizes.append(name)
                tree.body.remove(statement)
    return sizes


def _declare(function: ast.FunctionDef, sizes: list[str]) -> None:
    declared = {each.targets[0].id for each in function.body if _declares_size(each)}  # type: ignore[attr-defined]
    declared |= {parameter.arg for parameter in function.args.args}
    for size in names_in(function):
        if size in sizes and size not in declared:
            function.body[:0] = parse_module(f"{size} = T.int64()").body


def _declares_size(statement: ast.stmt) -> bool:
    match statement:
        case ast.Assign(
            [ast.Name()], ast.Call(ast.Attribute(ast.Name("T"), "int32" | "int64"), [])
        ):
            return True
    return False


def quote_sizes(function: ast.FunctionDef, sizes: list[str]) -> None:
    """A Relax signature names a symbolic size in a string."""
    annotations = [*(parameter.annotation for parameter in function.args.args), function.returns]
    for node in [node for each in annotations if each for node in ast.walk(each)]:
        match node:
            case ast.Call(
                ast.Attribute(attr="Tensor" | "Shape"), [ast.Tuple() | ast.List() as shape, *_]
            ):
                shape.elts = [
                    ast.Constant(ast.unparse(size)) if set(sizes) & set(names_in(size)) else size
                    for size in shape.elts
                ]


def _match_symbolic_buffers(kernel: ast.FunctionDef) -> None:
    """Take a buffer of symbolic shape as a handle, and give it its shape in the body."""
    matches: list[ast.stmt] = []
    for parameter in kernel.args.args:
        match parameter.annotation:
            case ast.Call(ast.Attribute(attr="Buffer"), [ast.Tuple() as shape, *_]) as buffer:
                shape.elts = [_unquoted(size) for size in shape.elts]
                if names_in(buffer) == ["T"]:
                    continue
                name, parameter.arg = parameter.arg, f"{parameter.arg}_handle"
                parameter.annotation = parse_expression("T.handle")
                given = ", ".join(map(ast.unparse, [*buffer.args, *buffer.keywords]))
                matches += parse_module(f"{name} = T.match_buffer({parameter.arg}, {given})").body
    if matches:
        sizes = [each for each in kernel.body if _declares_size(each)]
        kernel.body = [*sizes, *matches, *(each for each in kernel.body if each not in sizes)]


def _unquoted(size: ast.expr) -> ast.expr:
    match size:
        case ast.Constant(str(text)):
            return parse_expression(text)
    return size
