"""Read a user's file, and say so if it is not what it seems to be."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from kit.core.errors import KitError

TOO_DEEP = "The program is nested too deeply to be read. Flatten its innermost parts."
_STAND_INS = {
    (b"version https://git-lfs",): "is a Git LFS pointer, not the file itself. Run `git lfs pull`.",
    (b"<!DOCTYPE html", b"<!doctype html", b"<html"): "is a web page. Download the raw file.",
}
_read: set[Path] = set()


@dataclass(frozen=True)
class ValueFile:
    """The content of a file that can be decoded only once its type is known."""

    path: Path
    data: bytes


def read_file(path: Path, require_fits: Callable[[str, int], None]) -> bytes:
    try:
        if path.exists() and not path.is_file() and not path.is_fifo():
            raise KitError(f"{path} is not a file. Name the file itself.")
        require_fits(str(path), path.stat().st_size)
        data = path.read_bytes()
    except OSError as error:
        raise KitError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    if not data:
        raise KitError(f"{path} is empty. Export or download it again.")
    for starts, problem in _STAND_INS.items():
        if data[:200].lstrip().startswith(starts):
            raise KitError(f"{path} {problem}")
    _read.add(path.resolve())
    return data


def was_read(path: Path) -> bool:
    """Whether this process has read the file as a program, or as values or weights for one."""
    return path.resolve() in _read
