"""Take a folder for one triage, so that nothing in it is lost."""

import contextlib
import tempfile
from collections.abc import Iterator
from pathlib import Path

from kit.cases.case import PRIVATE
from kit.core import saved_files, scratch
from kit.core.errors import KitError
from kit.core.folder_lock import folder_lock
from kit.reports.folder import files_of_triage

_DRAFT = "unfinished-"


@contextlib.contextmanager
def claimed(folder: Path, overwrite: bool) -> Iterator[None]:
    """Keep other triages out. Raises `KitError` if the folder has what may not be replaced."""
    missing = [path for path in (folder, *folder.parents) if not path.exists()]
    folder.mkdir(parents=True, exist_ok=True)
    with folder_lock(folder) as is_held:
        if not is_held:
            raise KitError(f"Another triage or hunt is writing {folder}. Choose another folder.")
        try:
            _require_usable(folder, overwrite)
            yield
        finally:
            _remove_if_empty(*missing)


@contextlib.contextmanager
def drafting(folder: Path) -> Iterator[Path]:
    """Yield where to write each step, since an earlier triage stays whole until this one is."""
    draft = folder
    if files_of_triage(folder):
        (folder / PRIVATE).mkdir(exist_ok=True)
        draft = Path(tempfile.mkdtemp(dir=folder / PRIVATE, prefix=_DRAFT))
    yield draft
    for each in list(folder.glob(f"{PRIVATE}/{_DRAFT}*/")):
        saved_files.remove_own(files_of_triage(each))
        _remove_if_empty(each / PRIVATE, each)
    _remove_if_empty(folder / PRIVATE)


def _require_usable(folder: Path, overwrite: bool) -> None:
    if (folder / PRIVATE).is_dir():
        scratch.sweep(folder / PRIVATE)
    scratch.sweep(folder)
    if not any(folder.iterdir()):
        return
    if not overwrite:
        raise KitError(f"{folder} is not empty. Choose another folder, or pass --overwrite.")
    earlier = files_of_triage(folder)
    if not earlier and any(path.is_file() for path in folder.rglob("*")):
        raise KitError(
            f"{folder} is not a triage folder, so it is not overwritten. Choose another."
        )
    saved_files.require_own(earlier)


def _remove_if_empty(*folders: Path) -> None:
    for folder in folders:
        scratch.sweep(folder)
        with contextlib.suppress(OSError):
            folder.rmdir()
