"""The values that `Program.save` puts beside a model."""

import itertools
from collections.abc import Sequence
from pathlib import Path

from kit.core import saved_files

STEMS = ("input", "expected")


def file_name(stem: str, index: int) -> str:
    return f"{stem}_{index}.npy"


def files_in(folder: Path, stem: str) -> list[Path]:
    """Return the folder's input_0.npy, input_1.npy and so on, or its expected_N.npy."""
    paths = (folder / file_name(stem, index) for index in itertools.count())
    return list(itertools.takewhile(Path.is_file, paths))


def remove_others(folder: Path, kept: Sequence[str]) -> None:
    """Delete the values that the kit saved for an earlier model, which would mislead."""
    for path in [path for stem in STEMS for path in files_in(folder, stem)]:
        if path.name not in kept and saved_files.was_written(path):
            path.unlink()


def why_unrelated(model: Path, values: Sequence[Path]) -> str | None:
    """Say what shows that these were not saved together. A copied folder shows nothing."""
    model_was_saved = saved_files.was_written(model)
    if model_was_saved == any(map(saved_files.was_written, values)):
        return None
    return "they were not saved with it" if model_was_saved else "it changed after they were saved"
