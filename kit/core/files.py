"""Turn a file or a text into a source of a known format."""

import ast
import codecs
import re
import textwrap
from pathlib import Path

from kit.core.errors import KitError
from kit.core.limits import require_program_fits
from kit.core.pasted import unwrap
from kit.core.reading import read_file

MLIR_BYTECODE = b"ML\xefR"
_ONNX_TEXT = re.compile(r"\A(?:\s*#[^\n]*\n)*\s*<\s*\w+\s*:")


def read_source(path: Path) -> tuple[str, bytes]:
    """The format and the content of a program file."""
    data = read_file(path, require_program_fits)
    if path.suffix.lower() in (".pt", ".pth", ".pt2", ".pkl", ".ckpt"):
        raise KitError(
            f"{path} is a pickle, and is never loaded. Use kit.Program.from_torch, or ONNX."
        )
    if data.startswith(MLIR_BYTECODE):
        return "mlir", data
    if path.suffix.lower() == ".onnx" and not data.lstrip().startswith((b"<", codecs.BOM_UTF8)):
        from kit.formats.onnx import source as onnx_source

        return "onnx", onnx_source.read_binary(data, path)
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise KitError(
            f"{path} is neither UTF-8 text nor MLIR bytecode. "
            "Save text as UTF-8, and give a binary ONNX model the suffix .onnx."
        ) from error
    if path.suffix.lower() in (".py", ".relax"):
        return "relax", relax_source(text)
    return read_text(text, path.parent)


def read_text(text: str, folder: Path = Path()) -> tuple[str, bytes]:
    text = unwrap(text)
    if _ONNX_TEXT.match(text):
        from kit.formats.onnx import source as onnx_source

        return "onnx", onnx_source.read_text(text, folder)
    return "mlir", text.encode()


def relax_source(text: str) -> bytes:
    """Only its syntax is checked here: Relax is Python, and runs in TVM's process alone."""
    source = textwrap.dedent(unwrap(text))
    try:
        ast.parse(source)
    except (SyntaxError, ValueError) as error:
        raise KitError(f"A Relax program must be valid Python. Mend this: {error}.") from error
    return source.encode()


def mlir_source(text: str) -> bytes:
    return unwrap(text).encode()
