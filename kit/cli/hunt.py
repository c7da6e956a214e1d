"""`kit hunt`."""

import sys
from collections.abc import Sequence
from itertools import product
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

import kit
from kit.cli.cluster import Scheduler, executor_at
from kit.cli.output import INTERRUPTED_STATUS, say, say_json
from kit.cli.request import Names, Settings, with_settings
from kit.core.errors import KitError

SHOWN_NAMES, SHOWN_GROUPS, SHOWN_CHARACTERS = 4, 10, 160
# Of the other categories only the largest groups are shown.
_SHOWN_WHOLE = ("silently-wrong", "crash-or-hang")


@with_settings
def hunt(
    settings: Settings,
    models: Annotated[
        Path | None, Argument(help="A folder of models; by default, ONNX's conformance cases.")
    ] = None,
    only: Annotated[
        Names, Option("--only", "--filter", "-k", help="An operator, a glob or a part of a name.")
    ] = None,
    output: Annotated[
        Path | None, Option("-o", "--output", help="A folder for the results; else the cache.")
    ] = None,
    target: Annotated[Names, Option(help="A CPU or GPU name; repeat for several.")] = None,
    opt_level: Annotated[Names, Option(help="O0 to O3; repeat for several.")] = None,
    data_tiling: Annotated[Names, Option(help="default, off, early or late; or several.")] = None,
    scheduler: Scheduler = None,
    show: Annotated[
        Path | None, Option(help="Run nothing; report a stored hunt, such as `conformance`.")
    ] = None,
) -> None:
    """Check many models, and group what fails. The same command resumes an interrupted hunt."""
    if show:
        if models or only or output or settings.named_toolchains:
            raise KitError("--show reports a whole stored hunt. Leave out the other arguments.")
        result = kit.Hunt.open(show)
    else:
        varied = {"target": target, "opt_level": opt_level, "data_tiling": data_tiling}
        axes = {name: values for name, values in varied.items() if values}
        configs: list[Any] = [dict(zip(axes, row, strict=True)) for row in product(*axes.values())]
        try:
            with executor_at(scheduler) as executor:
                result = kit.hunt(
                    models,
                    settings.on,
                    settings.backends,
                    only=only or (),
                    configs=configs,
                    output=output,
                    executor=executor,
                    **settings.options,
                )
        except KeyboardInterrupt:
            again = " without --no-cache" * (not settings.options["cache"])
            print(f"Interrupted. The same command{again} goes on from here.", file=sys.stderr)
            raise typer.Exit(INTERRUPTED_STATUS) from None
    if settings.as_json:
        return say_json(result.to_json())
    _report(result)


def _report(result: "kit.Hunt") -> None:
    from kit.hunts.finding import CATEGORIES

    for category in reversed(CATEGORIES[:-1]):  # the worst last, where a terminal leaves it
        if groups := result.groups(category):
            say(f"{category}: {sum(map(len, groups))} in {len(groups)} group(s)")
            shown = groups if category in _SHOWN_WHOLE else groups[:SHOWN_GROUPS]
            for group in shown:
                _say_group(group, ready=category not in ("not-supported", "not-judged"))
            if len(groups) > len(shown):
                say(f"  and {len(groups) - len(shown)} smaller groups, which --json lists")
            say()
    if regressions := result.regressions():
        say(f"regressions: {len(regressions)}")
        for before, after in regressions:
            say(f"  {after!r:.{2 * SHOWN_CHARACTERS}}")
            say(f"        {before.verdict} on {before.toolchain}")
            _say_command(after)
        say()
    say(result)
    say(f"{len(result)} checks, of which {result.reused} were known from an earlier run.")


def _say_group(group: "Sequence[kit.Finding]", ready: bool) -> None:
    first = group[0]
    message = " ".join(first.message.split())[:SHOWN_CHARACTERS]
    say(f"  {len(group):>4}  {first.toolchain} {first.config}: {first.verdict}: {message}")
    more = f" and {len(group) - SHOWN_NAMES} more" * (len(group) > SHOWN_NAMES)
    say(f"        {', '.join(finding.name for finding in group[:SHOWN_NAMES])}{more}")
    if ready:
        _say_command(first)


def _say_command(finding: "kit.Finding") -> None:
    try:
        say(f"        {finding.command()}")
    except KitError as error:
        say(f"        {error}")
