"""`kit known`."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Option

import kit
from kit.cli.output import printable, say, say_json, say_matches
from kit.cli.request import Request, on_a_program_if_given
from kit.core.errors import KitError


@on_a_program_if_given
def known(
    request: Request,
    message: Annotated[
        Path | None, Option(metavar="FILE", help="A pasted error or log; - for standard input.")
    ] = None,
    cases: Annotated[
        list[str] | None, Option(metavar="FOLDER", help="Search these cases, not the kit's own.")
    ] = None,
) -> None:
    """Say whether a program's failure, or a pasted message, is one of the documented bugs."""
    if (message is None) == (request.program is None):
        raise KitError("Give a program or --message FILE, and not both.")
    if message:
        if request.named_toolchains or request.options.keys() - {"cache"}:
            raise KitError("A message is matched by its text alone. Drop the other options.")
        matches = kit.known(_text_of(message), cases=cases)
    else:
        matches = kit.known(request.program, cases=cases, **request.single())
    if request.as_json:
        if matches.unsearched:
            print(printable(matches.unsearched), file=sys.stderr)
        return say_json([match.to_json() for match in matches])
    say_matches(matches)
    if not matches:
        say(matches)


def _text_of(path: Path) -> str:
    try:
        data = sys.stdin.buffer.read() if str(path) == "-" else path.expanduser().read_bytes()
    except OSError as error:
        raise KitError(
            f"Cannot read {path}: {error.strerror}. Put the message in a file."
        ) from error
    if b"\0" in data:
        raise KitError(f"{path} is not UTF-8 text. Save it as that.")
    return data.decode("utf-8-sig", errors="replace")
