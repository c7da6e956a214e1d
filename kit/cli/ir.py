"""`kit trace` and `kit diff`."""

import re
from pathlib import Path
from typing import Annotated

from typer import Option

import kit
from kit.cli.output import AsJson, say, say_json
from kit.cli.request import Request, on_a_program
from kit.core import saved_files
from kit.core.errors import KitError

OP_CHARACTERS = 80


@on_a_program
def trace(
    request: Request,
    output: Annotated[
        Path | None, Option("-o", "--output", help="A new folder for one file per snapshot.")
    ] = None,
    op: Annotated[str | None, Option(help="List only where this op appears or vanishes.")] = None,
    rewrites: Annotated[
        str | None,
        Option(metavar="PASS", help="List the rewrites in one pass, given by name or by number."),
    ] = None,
) -> None:
    """List the passes that change a program's IR."""
    if output and output.exists() and (not output.is_dir() or any(output.iterdir())):
        raise KitError(f"{output} already exists. Choose a new or empty folder.")
    if output:
        saved_files.require_writable(output)
    result = kit.trace(request.program, **request.single())
    if rewrites and result:
        is_number = rewrites.isdecimal()
        if is_number and int(rewrites) >= len(result):
            raise KitError(f"There is no snapshot {rewrites}. The last is {len(result) - 1}.")
        result = (result[int(rewrites)] if is_number else result.after(rewrites)).rewrites()
    if output:
        output.mkdir(parents=True, exist_ok=True)
        for snapshot in result:
            name = re.sub(r"[^\w-]", "_", snapshot.name)
            file = output / f"{snapshot.index:04}-{name}{result.language.suffix}"
            file.write_text(snapshot.text + "\n")
    events = {"appears": result.appears(op), "vanishes": result.vanishes(op)} if op else {}
    if request.as_json:
        say_json({**result.to_json(), **{k: [s.index for s in v] for k, v in events.items()}})
        return
    rows = [
        (snapshot, snapshot.scope or snapshot.edit.matched[:OP_CHARACTERS]) for snapshot in result
    ]
    if op:
        rows = [(s, f"{op} {event}") for event, found in events.items() for s in found]
    for snapshot, remark in sorted(rows, key=lambda row: row[0].index):
        say(f"{snapshot.index:>5}  {snapshot.name:<55} {remark}".rstrip())
    where = f", detected in {result.stopped_in}" if result.stopped_in else ""
    message = f": {result.message}" if result.message else ""
    say(f"{result.verdict}{where}{message}")


def diff(before: Path, after: Path, as_json: AsJson = False) -> None:
    """Compare two IR files, hiding renumbered values."""
    first, second = kit.Program.load(before), kit.Program.load(after)
    result = kit.Diff(first.text, second.text, (str(before), str(after)), first.handler.language)
    if as_json:
        say_json({"changed": bool(result), "removed": result.removed, "added": result.added})
    else:
        say(result if result else "No differences, apart from value names.")
