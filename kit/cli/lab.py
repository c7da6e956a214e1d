"""`kit lab`."""

import os
import shutil
import sys
from pathlib import Path
from typing import Annotated

import typer

from kit.cli.output import say
from kit.core.errors import KitError
from kit.core.locations import IN_CHECKOUT, NOTEBOOKS

DEFAULT_FOLDER = Path("kit-notebooks")


def lab(
    arguments: Annotated[
        list[str] | None,
        typer.Argument(metavar="[DIR] [JUPYTER OPTIONS]", help="Where to copy the notebooks."),
    ] = None,
) -> None:
    """Open JupyterLab on the notebooks. Files that are already in DIR are never replaced."""
    options = list(arguments or ())
    if options and not options[0].startswith("-"):
        folder = Path(options.pop(0)).expanduser()
    else:
        folder = NOTEBOOKS if IN_CHECKOUT else DEFAULT_FOLDER
    for kept in copy_notebooks(folder):
        say(f"Kept your {kept}. Move it away to get the kit's version.")
    first = min(NOTEBOOKS.glob("*.ipynb")).name
    command = [sys.executable, "-m", "jupyterlab", f"--ServerApp.root_dir={folder.resolve()}"]
    command.append(f"--LabApp.default_url=/lab/tree/{first}")
    if os.geteuid() == 0:
        command.append("--allow-root")  # containers have no other user
    # The environment may not be activated, and notebooks call `kit` and expect its kernel.
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", "")])
    os.execve(sys.executable, [*command, *options], {**os.environ, "PATH": path})


def copy_notebooks(folder: Path) -> list[Path]:
    """Copy what `folder` lacks, and return the files in it that differ from the kit's."""
    kept = []
    try:
        for source in sorted(NOTEBOOKS.rglob("*")):
            relative = source.relative_to(NOTEBOOKS)
            if source.is_dir() or any(part.startswith((".", "__")) for part in relative.parts):
                continue
            target = folder / relative
            if not os.path.lexists(target):
                target.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(source, target)
            elif not target.is_file() or target.read_bytes() != source.read_bytes():
                kept.append(target)
    except OSError as error:
        raise KitError(
            f"Cannot copy the notebooks to {folder}: {error}. Choose another."
        ) from error
    return kept
