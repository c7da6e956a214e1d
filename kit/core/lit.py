"""What a lit test asks for besides compiling: split inputs, and FileCheck on what is printed."""

import re
from dataclasses import dataclass

MISMATCH = "FileCheck"  # the signature of a failure to match
PRINTED = "printed.txt"  # in an outcome's commands, the file that FileCheck reads
SPLIT_MARKER = "// -----"  # a tool splits wherever it stands, even inside a line


@dataclass(frozen=True)
class OutputTest:
    """A tool's output must match the CHECK lines in the program's own comments."""

    tool: str | None  # None for the results that the runtime prints
    flags: tuple[str, ...] = ()  # the tool's, which shape what it prints
    # FileCheck's own. None if the tool itself verifies its diagnostics, and there is no more to it.
    arguments: tuple[str, ...] | None = ()
    with_stderr: bool = False
    filename: str = ""  # the test's own, since a compiler may name symbols after it


def split_inputs(source: bytes) -> dict[str, bytes]:
    """The pieces between the split markers, by a label. Each keeps its line numbers."""
    pieces, lines_before = {}, 0
    for number, piece in enumerate(source.split(SPLIT_MARKER.encode()), 1):
        if re.sub(rb"//.*", b"", piece).strip():
            pieces[f"part {number} (from line {lines_before + 1})"] = b"\n" * lines_before + piece
        lines_before += piece.count(b"\n")
    return pieces
