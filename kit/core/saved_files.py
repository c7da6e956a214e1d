"""Write files into a user's folder, and later tell them from the user's own.

A file is the kit's if the cache holds a receipt for its path and content. Without the cache every
file counts as the user's, which errs on the side of keeping it.
"""

import contextlib
import hashlib
import os
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path

from kit.core.errors import KitError
from kit.core.locations import cache_folder


def write(folder: Path, files: Mapping[str, bytes]) -> None:
    """Write each file whole or not at all, replacing any of the same name."""
    with _explaining_errors(folder):
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder, prefix=".kit-") as scratch:
            for name, content in files.items():
                Path(scratch, name).write_bytes(content)
            for name in files:
                Path(scratch, name).replace(folder / name)
    for name, content in files.items():
        receipt = _receipt(folder / name, content)
        with contextlib.suppress(OSError):
            receipt.parent.mkdir(parents=True, exist_ok=True)
            receipt.touch()


def was_written(path: Path) -> bool:
    """Whether the kit wrote this file, and nobody has changed it since."""
    try:
        return _receipt(path, path.read_bytes()).exists()
    except OSError:
        return False


def differs(path: Path, content: bytes) -> bool:
    """Whether writing `content` there would destroy something."""
    with _explaining_errors(path.parent):
        return os.path.lexists(path) and not (path.is_file() and path.read_bytes() == content)


def require_writable(folder: Path) -> None:
    """Find out now, and not after long work, whether files can be written in `folder`."""
    with _explaining_errors(folder):
        absolute = folder.absolute()
        nearest = next(path for path in (absolute, *absolute.parents) if os.path.lexists(path))
        # Making the missing folders too is what finds a name that is too long.
        with tempfile.TemporaryDirectory(dir=nearest, prefix=".kit-") as scratch:
            missing = [part for part in absolute.relative_to(nearest).parts if part != ".."]
            Path(scratch, *missing).mkdir(parents=True, exist_ok=True)


def _receipt(path: Path, content: bytes) -> Path:
    digest = hashlib.sha256(os.fsencode(path.resolve()) + b"\0")
    digest.update(content)
    return cache_folder() / "written" / digest.hexdigest()


@contextlib.contextmanager
def _explaining_errors(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise KitError(
            f"Cannot write to {folder}: {error.strerror}. Choose another place."
        ) from error
