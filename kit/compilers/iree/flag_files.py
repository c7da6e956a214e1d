"""Put the flags of a file in the place of the word that names it."""

import re
import shlex
from collections.abc import Iterator
from pathlib import Path

from kit.core.consent import NamedFiles, NotAvailable
from kit.core.errors import KitError
from kit.core.limits import require_program_fits
from kit.core.reading import read_file

_RUNTIME_FLAG = re.compile(r"--\s*(\w+)\s*(?:=\s*(.*))?")


def runtime_words(
    words: list[str], files: NamedFiles, within: tuple[Path, ...] = ()
) -> Iterator[str]:
    """Expand `--flagfile=FILE`: a flag on each line, with no quoting. Raises `NotAvailable`."""
    remaining = iter(words)
    for word in remaining:
        name, equals, value = word.partition("=")
        if name != "--flagfile":
            yield word
            continue
        path = files.find(value if equals else next(remaining, ""))
        flags = []
        for number, line in enumerate(map(str.strip, _text(path, within).split("\n")), 1):
            if found := _RUNTIME_FLAG.fullmatch(line):
                flags.append(f"--{found[1]}={found[2] or ''}")
            elif line and not line.startswith(("#", "//")):
                raise KitError(f"Line {number} of {path} is no flag. Write it as --name=value.")
        yield from runtime_words(flags, files, (*within, path.resolve()))


def compiler_words(
    words: list[str], files: NamedFiles, within: tuple[Path, ...] = ()
) -> Iterator[str]:
    """Expand `@FILE`, whose words are quoted as in a shell. A missing one stays as it is."""
    for word in words:
        try:
            path = files.find(word[1:]) if word.startswith("@") else None
        except NotAvailable:
            path = None
        if not path:
            yield word
            continue
        try:
            inner = shlex.split(_text(path, within))
        except ValueError as error:
            raise KitError(f"{path} cannot be read: {error}. Check its quotes.") from error
        yield from compiler_words(inner, files, (*within, path.resolve()))


def _text(path: Path, within: tuple[Path, ...]) -> str:
    if path.resolve() in within:
        raise KitError(f"The file of flags {path} includes itself. Remove that line.")
    if not path.stat().st_size:
        return ""
    return read_file(path, require_program_fits).decode("utf-8-sig", errors="replace")
