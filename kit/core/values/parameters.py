"""Weights that a program loads when it runs, from files of their own."""

import hashlib
import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from kit.core.errors import KitError
from kit.core.limits import require_program_fits
from kit.core.reading import read_file


@dataclass(frozen=True, eq=False)
class ParameterFile:
    scope: str  # empty for parameters that the program names without one
    name: str  # the file's, which no other file of the program has
    data: bytes = field(repr=False)

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(self.data).hexdigest()

    def spelled(self, folder: Path = Path()) -> str:
        """Return the file as `--parameters` takes it, for a copy in `folder`."""
        return f"{self.scope}={folder / self.name}" if self.scope else str(folder / self.name)


def read_parameters(given: Any, suffixes: Sequence[str]) -> tuple[ParameterFile, ...]:
    """Read one `[SCOPE=]FILE`, a list of them, or a dict from scope to file."""
    if isinstance(given, dict):
        given = [f"{scope}={path}" for scope, path in given.items()]
    files: list[ParameterFile] = []
    for item in given if isinstance(given, list | tuple) else [given]:
        file = item if isinstance(item, ParameterFile) else _read(os.fspath(item), suffixes)
        while file.name in (other.name for other in files):
            file = replace(file, name=f"other-{file.name}")
        files.append(file)
    return tuple(files)


def scope_and_path(text: str) -> tuple[str, str]:
    scope, equals, path = text.partition("=")
    return (scope, path) if equals and not os.path.exists(text) else ("", text)


def _read(text: str, suffixes: Sequence[str]) -> ParameterFile:
    scope, name = scope_and_path(text)
    path = Path(name).expanduser()
    if path.suffix.lower() not in suffixes:
        raise KitError(f"{path} is no file of parameters. Give one of: {', '.join(suffixes)}.")
    # The runtime tells the format by the suffix, and splits its flag at `=`.
    plain_name = path.stem.replace("=", "-") + path.suffix.lower()
    return ParameterFile(scope, plain_name, read_file(path, require_program_fits))
