"""What the command says, and exits with, when an exception ends it. That is never status 1."""

import sys
import traceback

from kit.cli.command import notes_on
from kit.cli.output import printable
from kit.core.errors import UNTESTED_STATUS, Failure, KitError, NothingCompared
from kit.core.locations import cache_folder
from kit.core.reading import TOO_DEEP

USAGE_STATUS = 2


def explain(error: Exception) -> int:
    """Print the error without a traceback, and return the exit status."""
    message, status = _meaning(error)
    print(printable(" ".join([f"error: {message}", *notes_on(error)])), file=sys.stderr)
    return status


def _meaning(error: Exception) -> tuple[str, int]:
    match error:
        case NothingCompared():
            return str(error), UNTESTED_STATUS
        case KitError():
            return str(error), USAGE_STATUS
        case RecursionError():
            return TOO_DEEP, USAGE_STATUS
        case MemoryError():
            return "The kit ran out of memory. Free some, or use smaller values.", UNTESTED_STATUS
        case Failure():
            return f"The command could not go on: {error}.", UNTESTED_STATUS
    fault = f"The kit itself failed, which says nothing of the compiler: {error!r}."
    path = cache_folder() / "last-error.txt"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("".join(traceback.format_exception(error)), errors="backslashreplace")
    except OSError:
        return f"{fault} Please report that.", UNTESTED_STATUS
    return f"{fault} Please report that, with {path}.", UNTESTED_STATUS
