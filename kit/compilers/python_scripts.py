"""What the plain Python scripts in several compilers' commands share."""

import io
import re
import tokenize

from kit.core.values.arrays import Array, is_numpy_native


def load_expression(path: str, array: Array) -> str:
    """An expression that reads `array` back from its .npy file. `path` is an expression too."""
    # A .npy file holds a type that numpy lacks as raw elements.
    view = "" if is_numpy_native(array.dtype) else f".view(ml_dtypes.{array.dtype.name})"
    return f"numpy.load({path}){view}"


def with_double_quotes(code: str) -> str:
    """Put strings in double quotes where that means the same, to read well inside a shell's."""
    lines = code.split("\n")
    for token in tokenize.generate_tokens(io.StringIO(code).readline):
        if token.type == tokenize.STRING and re.fullmatch(r"""f?'[^'"\\\n]*'""", token.string):
            (row, start), (_, end) = token.start, token.end
            line = lines[row - 1]
            lines[row - 1] = line[:start] + token.string.replace("'", '"') + line[end:]
    return "\n".join(lines)


def block_literal(text: str) -> str:
    """Return a string literal of `text`, on lines of its own, that nothing in it can end early."""
    escaped = re.sub(r'\\|"(?="")|(?<="")"', r"\\\g<0>", text)
    return f'"""\n{_printable(escaped)}\n"""'


def as_comment(text: str) -> list[str]:
    return [f"# {line}".rstrip() for line in _printable(text).split("\n")]


def _printable(text: str) -> str:
    return "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in text)
