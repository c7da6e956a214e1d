"""Write a program with the values that show its failure."""

import os
import tempfile
from dataclasses import replace
from pathlib import Path

from kit.core.errors import KitError
from kit.core.outcome import Outcome
from kit.core.program import Program

_VALUE_FILES = ("input_[0-9]*.npy", "expected_[0-9]*.npy")


def require_free(program: Program, path: str | os.PathLike[str], overwrite: bool) -> None:
    """Refuse a place where saving would replace something, such as the original's own inputs."""
    path = Path(path)
    suffixes = {"onnx": (".onnx", ".onnxtxt"), "mlir": (".mlir",), "relax": (".py", ".relax")}
    if path.suffix not in suffixes[program.format]:
        raise KitError(
            f"The result is {program.format}. End its name in {suffixes[program.format][0]}."
        )
    taken = [path] * os.path.lexists(path) + _value_files(path.parent)
    if taken and not overwrite:
        raise KitError(
            f"{taken[0]} already exists, and the result and its values would replace it. "
            f"Choose a new folder, such as {path.parent / 'reduced' / path.name}, "
            "or pass --overwrite."
        )


def save_reproducer(
    program: Program, outcome: Outcome | None, path: str | os.PathLike[str]
) -> None:
    path = Path(path)
    values = program
    if outcome:  # its values are typed and complete, while the program's may be lists or absent
        values = replace(program, inputs=outcome.inputs, expected=outcome.expected)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        # Written aside and then moved, so that an interrupt leaves no half of a file.
        with tempfile.TemporaryDirectory(dir=path.parent, prefix=".kit-") as scratch:
            source = values.save(scratch)
            if path.suffix == ".onnxtxt":
                from kit.formats.onnx.source import as_text

                source.write_text(as_text(program.source))
            fresh = _value_files(Path(scratch))
            stale = {file.name for file in _value_files(path.parent)} - {
                file.name for file in fresh
            }
            for file in fresh:
                file.replace(path.parent / file.name)
            source.replace(path)
            for name in stale:
                (path.parent / name).unlink()
    except OSError as error:
        raise KitError(f"Cannot write {path}: {error.strerror}. Choose another place.") from error


def _value_files(folder: Path) -> list[Path]:
    return sorted(file for pattern in _VALUE_FILES for file in folder.glob(pattern))
