"""`kit bisect`, `kit blame`, `kit reduce` and `kit triage`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

import kit
from kit.cli.output import INTERRUPTED_STATUS, outcome_row, say, say_json
from kit.cli.request import Request, on_a_program

Good = Annotated[str | None, Option(help="A toolchain that works; found by itself if absent.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace an earlier result.")]
DIFF_LINES = 80


@on_a_program
def bisect(
    request: Request,
    bad: Annotated[
        str | None, Option(help="Follow this release's failure, not the newest.")
    ] = None,
) -> None:
    """Find the first bad and the first fixed release."""
    arguments = {**request.on_one_backend(), "on": request.named_toolchains}
    result = kit.bisect(request.program, bad=bad, **arguments)
    if request.as_json:
        return say_json(result.to_json())
    for outcome in result.probes:
        say(outcome_row(outcome))
    say(result)


@on_a_program
def blame(
    request: Request,
    good: Good = None,
    where: Annotated[bool, Option(help="Also find the place in the model.")] = True,
    output: Annotated[
        Path | None, Option("-o", "--output", help="A file for the part of the model at fault.")
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Name the pass at fault, and the place in the model."""
    from kit.analysis.reduce.saving import require_free

    if output:
        require_free(request.program, output, overwrite)
    result = kit.blame(request.program, good=good, where=where, **request.single())
    if output and result.location:
        result.location.save(output, overwrite)
    if request.as_json:
        return say_json(result.to_json())
    for probe in result.probes:
        say(f"{probe.snapshot:>5}  {probe.name:<55} {probe.answer}")
    lines = str(result.diff).split("\n") if result.diff else []
    for line in lines[:DIFF_LINES] + ["(the whole diff is in --json)"] * (len(lines) > DIFF_LINES):
        say(line[:200])
    if not result.pass_name and result.candidates:
        say(f"Candidates: {', '.join(result.candidates)}")
    say(result)
    if output:
        say(f"Written to {output}." if result.location else "No part of the model was written.")


@on_a_program
def reduce(
    request: Request,
    output: Annotated[Path, Option("-o", "--output", help="The file for the result.")],
    good: Good = None,
    overwrite: Overwrite = False,
) -> None:
    """Shrink a failing program and its flags. Ctrl-C keeps the best so far."""
    result = kit.reduce(
        request.program, good=good, output=output, overwrite=overwrite, **request.single()
    )
    if request.as_json:
        say_json({**result.to_json(), "output": str(output)})
    else:
        say(f"{result}\nWritten to {output}. It still needs: {result.options}")
    raise typer.Exit(INTERRUPTED_STATUS if result.interrupted else 0)


@on_a_program
def triage(
    request: Request,
    output: Annotated[Path, Option("-o", "--output", help="The folder to write.")],
    good: Good = None,
    overwrite: Overwrite = False,
    execute: Annotated[bool, Option(help="Run the folder's notebook.")] = True,
) -> None:
    """Reduce, bisect and blame, and write a folder that is ready to send."""
    arguments = {**request.single(), "good": good, "overwrite": overwrite, "execute": execute}
    arguments["on"] = arguments["on"] if request.named_toolchains else None
    result = kit.triage(request.program, output, **arguments)
    if request.as_json:
        return say_json(result.to_json())
    say(result)
