"""Write a program with the values that show its failure."""

import os
import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from kit.core import saved_files
from kit.core.errors import KitError
from kit.core.outcome import Outcome
from kit.core.program import Program
from kit.core.reading import was_read
from kit.core.values.arrays import as_array, npy_bytes

FIRST_VALUES = ("input_0.npy", "expected_0.npy")
VALUE_FILE = re.compile(r"(?:input|expected)_\d+\.npy")


def require_free(program: Program, path: str | os.PathLike[str], overwrite: bool) -> None:
    """Refuse a place that cannot be written, or where saving would replace something unasked."""
    path, suffixes = Path(path).expanduser(), program.handler.suffixes
    if path.suffix.lower() not in suffixes:
        raise KitError(f"The result is {program.format}. End its name in {suffixes[0]}.")
    saved_files.require_writable(path.parent)
    if os.path.isdir(path):
        raise KitError(f"{path} is a folder. Name a file for the result.")
    taken = [path] if os.path.lexists(path) else _value_files(path.parent)
    require_no_input(program, [path, *_value_files(path.parent)])
    if taken and not overwrite:
        raise KitError(
            f"{taken[0]} already exists, and the result and its values would replace it. "
            f"Choose a new folder, such as {path.parent / 'reduced' / path.name}, "
            "or pass --overwrite."
        )
    # Whether later values are in the way shows only once there is a result.
    saved_files.require_own([path, *(path.with_name(name) for name in FIRST_VALUES)])


def require_no_input(program: Program, paths: Iterable[Path]) -> None:
    """Raise `KitError` if the program, or one of its values, was read from one of these files."""
    for path in paths:
        if path.is_file() and was_read(path) and _is_part_of(program, path):
            raise KitError(
                f"{path} is an input of this command, and the result would replace it. "
                "Choose another place for the result."
            )


def _is_part_of(program: Program, path: Path) -> bool:
    """Whether this program came from the file, which a long session may have read for another."""
    context, content = program.context, path.read_bytes()
    if context and (context.folder / context.filename).resolve() == path.resolve():
        return True
    if path.suffix.lower() in program.handler.suffixes:
        return content == program.handler.encode(program.source, path.suffix.lower())
    values = (*(program.inputs or ()), *(program.expected or ()))
    return content in (
        *(npy_bytes(as_array(value)) for value in values if path.suffix == ".npy"),
        *(file.data for file in program.parameters),
    )


def save_reproducer(
    program: Program, outcome: Outcome | None, path: str | os.PathLike[str]
) -> None:
    """Values that the kit wrote there earlier, and that this program lacks, are removed."""
    path = Path(path).expanduser()
    files = with_values_of(program, outcome).files()
    source = files.pop(program.filename)
    files[path.name] = program.handler.encode(source, path.suffix.lower())
    saved_files.update(path.parent, files)
    saved_files.remove_own(file for file in _value_files(path.parent) if file.name not in files)


def with_values_of(program: Program, outcome: Outcome | None) -> Program:
    """Return the program with the outcome's values, which are typed and complete."""
    if outcome is None:
        return program
    return replace(program, inputs=outcome.inputs, expected=outcome.expected)


def _value_files(folder: Path) -> list[Path]:
    return sorted(path for path in folder.glob("*.npy") if VALUE_FILE.fullmatch(path.name))
