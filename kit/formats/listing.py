"""A program of any format, for people to read and search."""

from kit.core.files import MLIR_BYTECODE
from kit.core.program import Program
from kit.ir.ops import count_ops

_TEXT_SUFFIXES = {"onnx": ".onnxtxt", "mlir": ".mlir", "relax": ".relax"}
_LANGUAGES = {"mlir": "mlir", "relax": "python"}
# These hold a program together, and say nothing of what it computes.
_STRUCTURE = {
    *("module", "func", "return", "yield"),
    *("function", "prim_func", "dataflow", "output", "Tensor", "Tuple", "Buffer"),
}


def source_language(program: Program) -> str:
    """The language in which to highlight `program.text`, or "" if there is none."""
    return _LANGUAGES.get(program.format, "")


def ops_in(program: Program) -> list[str]:
    """The names of the ops that the program uses, as its format spells them."""
    if program.format == "onnx":
        from kit.formats.onnx import listing

        return sorted(listing.ops_in(program.source))
    names = count_ops(program.text, source_language(program))
    return sorted(name for name in names if name.rpartition(".")[2] not in _STRUCTURE)


def as_text_file(program: Program) -> tuple[str, str] | None:
    """The suffix and the content of a text file with exactly this source; None if none can be."""
    text: str | None
    if program.format == "onnx":
        from kit.formats.onnx import listing

        text = listing.exact_text(program.source)
    elif program.source.startswith(MLIR_BYTECODE):
        text = None
    else:
        text = program.text
    return None if text is None else (_TEXT_SUFFIXES[program.format], text)
