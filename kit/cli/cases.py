"""`kit cases` and `kit verify`."""

from typing import Annotated

import typer

import kit
from kit.cli.checks import only_installs
from kit.cli.output import AsJson, outcome_row, say, say_json
from kit.progress import reporting_to


def cases(as_json: AsJson = False) -> None:
    """List the documented bugs."""
    found = kit.list_cases()
    if as_json:
        return say_json([case.to_json() for case in found])
    width = max(len(case.name) for case in found)
    for case in found:
        say(f"{case.name:<{width}}  {case.affected or '':<16}  {case.title}")


def verify(
    names: Annotated[
        list[str] | None, typer.Argument(help="Case names or folders; all by default.")
    ] = None,
    on: Annotated[list[str] | None, typer.Option(help="Measure on this toolchain instead.")] = None,
    all_releases: Annotated[
        bool, typer.Option("--all", help="Every recorded release, not only those beside a change.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Measure cases again. Exits 1 if a recorded verdict no longer holds."""
    results = []
    for case in [kit.Case(name) for name in names] if names else kit.list_cases():
        with reporting_to(only_installs):
            result = kit.verify(case, on, all_releases=all_releases)
        results.append(result)
        if not as_json:
            say(result)
            for outcome in result.outcomes:
                status = result.status(outcome)
                if status == "differs":
                    status = f"was {case.verdicts[outcome.toolchain]}"
                say(f"  {status:<10} {outcome_row(outcome)}")
    if as_json:
        say_json([result.to_json() for result in results])
    raise typer.Exit(0 if all(result.holds for result in results) else 1)
