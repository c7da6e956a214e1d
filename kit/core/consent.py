"""A stranger's text is data: it runs no code and touches no file until the user says so."""

import os
import re
import textwrap
from collections.abc import Sequence
from pathlib import Path

from kit.core.errors import KitError
from kit.core.shell_text import UNEXPANDED

_REMEDY = "If you trust it, add --run-code (in Python, run_code=True)."


def refusal(what: str, shown: str) -> KitError:
    """Return the error that shows what would run, and says how to allow it."""
    # A control character could make a terminal hide the very line that matters.
    visible = "".join(c if c.isprintable() or c in "\n\t" else ascii(c)[1:-1] for c in shown)
    return KitError(f"{what}:\n\n{textwrap.indent(visible.strip(), '    ')}\n\n{_REMEDY}")


class NotAvailable(Exception):
    """A pasted command names a file or a value that is not to be had. The text says why."""


class NamedFiles:
    """Finds the files that pasted commands name: in `folders`, and with `anywhere` outside too."""

    def __init__(self, folders: Sequence[Path], anywhere: bool) -> None:
        self._folders, self._anywhere = folders, anywhere
        self.all_came_with_it = True  # each file found so far lies in the first folder itself

    def find(self, name: str, suffixes: Sequence[str] = ()) -> Path:
        """Return the file. A reporter's own folders are not here, so its bare name is tried too.

        Without `anywhere`, one whose name ends in none of `suffixes` is refused.
        """
        if UNEXPANDED.search(Path(name).name):
            raise NotAvailable(f"{name} needs a shell to expand it")
        for folder in self._folders:
            for path in (folder / os.path.expanduser(name), folder / re.split(r"[/\\]", name)[-1]):
                if os.path.isfile(path) and (self._anywhere or _is_inside(path, folder)):
                    return self._found(path, suffixes)
        raise NotAvailable(f"there is no {name} here")

    def _found(self, path: Path, suffixes: Sequence[str]) -> Path:
        if suffixes and not self._anywhere and path.resolve().suffix.lower() not in suffixes:
            kinds = " or ".join(suffixes)
            what = f"The pasted command would read values from a file that is not {kinds}"
            raise refusal(what, str(path))
        self.all_came_with_it &= path.resolve().parent == self._folders[0].resolve()
        return path.absolute()


def _is_inside(path: Path, folder: Path) -> bool:
    """Whether the path lies in the folder, and is not hidden.

    Somebody's report must not pull this machine's files into a triage folder.
    """
    path, folder = path.resolve(), folder.resolve()
    return path.is_relative_to(folder) and not any(
        part.startswith(".") for part in path.relative_to(folder).parts
    )
