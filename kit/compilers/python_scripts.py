"""Write scripts that drive a compiler without the kit.

A compiler's `worker/stock.py` has the functions that drive it, and its worker calls those. A script
is a few lines of calls, after the source of the functions that they need. That source is read and
not imported, since only a release's own Python has the compiler.
"""

import ast
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from kit.core.values.arrays import Arrays, is_numpy_native

SAVING_OUTPUTS = (
    "for index, output in enumerate(outputs):",
    '    np.save(f"output_{index}.npy", output)',
    "    print(output)",
)
# What the calls may use, though no function of the stock file does.
_IMPORTS = "import base64\nimport os\nimport ml_dtypes\nimport numpy as np\nimport onnx\n"


@dataclass(frozen=True)
class _Statement:
    """Holds one top-level statement, as a script shows it."""

    text: str
    defines: set[str]
    uses: set[str]
    is_import: bool


def command(stock: Path, lines: Iterable[str]) -> list[str]:
    return ["python", "-c", standalone(stock, "\n".join(lines))]


def standalone(stock: Path, code: str, imports: Sequence[str] = (), gap: str = "\n\n") -> str:
    """Return `code` after `imports`, and after those parts of the file `stock` that it needs."""
    given = _statements("\n".join(imports))
    taken = {name for each in given for name in each.defines}
    offered = _statements_of(stock)
    needed = _names(ast.parse(code))
    while more := {n for each in offered if each.defines & needed for n in each.uses} - needed:
        needed |= more
    chosen = [*given, *(each for each in offered if each.defines & (needed - taken))]
    header = sorted({each.text for each in chosen if each.is_import}, key=_import_order)
    return gap.join(["\n".join(header), *(e.text for e in chosen if not e.is_import), code])


@cache
def _statements_of(stock: Path) -> list[_Statement]:
    return _statements(_IMPORTS + stock.read_text(encoding="utf-8"))


def _statements(source: str) -> list[_Statement]:
    lines, found = source.split("\n"), []
    for node in ast.parse(source).body:
        if isinstance(node, ast.FunctionDef):
            text, defines = _plain_function(node, lines), {node.name}
        else:
            text = "\n".join(lines[node.lineno - 1 : node.end_lineno])
            defines = {e.asname or e.name for e in ast.walk(node) if isinstance(e, ast.alias)}
            defines |= {n for target in getattr(node, "targets", ()) for n in _names(target)}
        is_import = isinstance(node, ast.Import | ast.ImportFrom)
        packages = {name.partition(".")[0] for name in defines}
        found.append(_Statement(text, packages, _names(ast.parse(text)), is_import))
    return found


def _plain_function(function: ast.FunctionDef, lines: list[str]) -> str:
    """Return a function's source with its comments, but without its docstring and annotations."""
    for node in ast.walk(function.args):
        if isinstance(node, ast.arg):
            node.annotation = None
    first = function.body[0]
    start = first.end_lineno if ast.get_docstring(function) else first.lineno - 1
    decorators = [f"@{ast.unparse(each)}" for each in function.decorator_list]
    signature = f"def {function.name}({_double_quoted(ast.unparse(function.args))}):"
    return "\n".join([*decorators, signature, *lines[start : function.end_lineno]])


def _names(tree: ast.AST) -> set[str]:
    return {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}


def _import_order(line: str) -> tuple[bool, bool, str]:
    return "__future__" not in line, line.startswith("from"), line


def loaded_inputs(inputs: Arrays) -> list[str]:
    """Return for each input an expression that reads it from its .npy file."""
    # Such a file holds a type that numpy lacks as raw elements.
    views = ("" if is_numpy_native(x.dtype) else f".view(ml_dtypes.{x.dtype.name})" for x in inputs)
    return [f'np.load("input_{index}.npy"){view}' for index, view in enumerate(views)]


def literal(value: object) -> str:
    """Return the Python for a string, a number, or lists and dictionaries of those."""
    return _double_quoted(repr(value))


def keywords(values: Mapping[str, object]) -> str:
    """Return `, name=value` for each value that is not empty. The names must not be a user's."""
    return "".join(f", {k}={literal(v)}" for k, v in values.items() if v not in (None, [], {}))


def _double_quoted(code: str) -> str:
    """Use double quotes if that means the same, since a shell's single ones go around a script."""
    return code if '"' in code or "\\" in code else code.replace("'", '"')


def block_literal(text: str) -> str:
    """Return a string literal of `text`, on lines of its own, that nothing in it can end early."""
    escaped = re.sub(r'\\|"(?="")|(?<="")"', r"\\\g<0>", text)
    return f'"""\n{_printable(escaped)}\n"""'


def as_comment(text: str) -> list[str]:
    return [f"# {line}".rstrip() for line in _printable(text).split("\n")]


def _printable(text: str) -> str:
    return "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in text)
