"""Tell when a file that a result depends on has changed."""

import contextlib
import hashlib
import os
import re
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import combinations, islice
from pathlib import Path

from kit.execution.process import run_process

FILES_PER_FOLDER = 10_000
_SCRIPT_BYTES = 8192
_LDD_SECONDS = 30
_CODE = re.compile(r".*\.(?:py|dylib|so(?:\.[\w.]+)?)")
_SEPARATOR = re.compile(r"""[=@,:;{}()"'\s]""")
_PIECES_PER_NAME = 8  # a file's own name may hold separators
_QUOTED_FILE_NAME = re.compile(rb"""["']([^"'\n\0]{1,300}\.\w{1,12})["']""")


def fingerprint(paths: Iterable[Path]) -> str:
    """Changes when any of these is rewritten, even if its size and modification time are kept."""
    digest = hashlib.sha256()
    for path in sorted(set(paths)):
        with contextlib.suppress(OSError):
            status = path.stat()
            facts = (str(path.absolute()), status.st_size, status.st_mtime_ns, status.st_ctime_ns)
            digest.update(repr(facts).encode())
    return digest.hexdigest()


def code_in(*folders: Path) -> Iterator[Path]:
    """The Python files and native libraries in these folders, at any depth."""
    for folder in folders:
        yield from (path for path in files_in(folder) if _CODE.fullmatch(path.name))


def loaded_by(program: Path) -> list[Path]:
    """The shared libraries that a program loads, or for a script the programs that it starts."""
    return _loaded_by(program, fingerprint([program]))


@cache
def _loaded_by(program: Path, state: str) -> list[Path]:
    try:
        with open(program, "rb") as file:
            start = file.read(_SCRIPT_BYTES)
        if not start.startswith(b"#!"):
            listing = run_process(["ldd", program], seconds=_LDD_SECONDS).stdout
            return [Path(name) for name in re.findall(r"=> (/.*) \(0x", listing)]
    except OSError:
        return []
    names = re.findall(r"""["'](/[^"'\n]+)|(/[^\s"']+)""", os.fsdecode(start))
    started = [Path(quoted or bare) for quoted, bare in names if os.path.isfile(quoted or bare)]
    return [*started, *(library for each in started for library in each.parent.glob("*.so*"))]


def files_in(path: Path) -> Iterator[Path]:
    """A file itself, or those under a folder."""
    if not path.is_dir():
        yield path
    for parent, folders, names in os.walk(path):
        folders[:] = [name for name in folders if name != "__pycache__"]
        yield from (Path(parent, name) for name in names)


def paths_named(arguments: Iterable[str]) -> list[str]:
    """The files and folders that flags or passes name, as in `scope=w.irpa` or `a.mlir@entry`."""
    found: list[str] = []
    for argument in arguments:
        value = argument.partition("=")[2]
        cuts = [-1, *(separator.start() for separator in _SEPARATOR.finditer(value)), len(value)]
        spans = (
            (cuts[first] + 1, cuts[last])
            for first, last in combinations(range(len(cuts)), 2)
            if last - first <= _PIECES_PER_NAME
        )
        existing = [(start, end) for start, end in spans if os.path.exists(value[start:end])]
        for start, end in existing:
            is_part = any(a <= start and end <= b and b - a > end - start for a, b in existing)
            if not is_part:
                found.append(value[start:end])
    return list(dict.fromkeys(found))


def files_named(arguments: Iterable[str]) -> list[str]:
    return [name for name in paths_named(arguments) if os.path.isfile(name)]


def files_read_by(arguments: Iterable[str]) -> list[Path]:
    """The files that are named, and those in the folders that are."""
    groups = (islice(files_in(Path(name)), FILES_PER_FOLDER) for name in paths_named(arguments))
    return [path for group in groups for path in group]


def files_quoted_in(source: bytes) -> list[Path]:
    """The files that a program's text names, such as an object to link or an array to load."""
    names = map(os.fsdecode, set(_QUOTED_FILE_NAME.findall(source)))
    return [Path(name) for name in names if os.path.isfile(name)]


def with_names_replaced(argument: str, new_names: dict[str, str]) -> str:
    """A flag or a pass, with other names for the files that it names."""
    name, equals, value = argument.partition("=")
    if new_names:
        names = "|".join(map(re.escape, sorted(new_names, key=len, reverse=True)))
        whole_name = rf"(?:^|(?<={_SEPARATOR.pattern}))(?:{names})(?=$|{_SEPARATOR.pattern})"
        value = re.sub(whole_name, lambda found: new_names[found[0]], value)
    return name + equals + value
