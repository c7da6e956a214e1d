"""`kit check` and `kit sweep`."""

import sys
from functools import partial

import typer

import kit
from kit.cli.cluster import Scheduler, executor_at
from kit.cli.output import outcome_row, say, say_json
from kit.cli.request import Request, on_a_program
from kit.core.progress import reporting_to

LOG_LINES = 12


@on_a_program
def check(request: Request) -> None:
    """Compile, run and judge a program. Exits 0 if fine, 1 on a failure, 125 if untested."""
    outcome = kit.check(request.program, **request.single())
    if request.as_json:
        say_json(outcome.to_json())
    else:
        say(outcome)
        for note in outcome.notes:
            say(f"note: {note}")
        if outcome.verdict.failed:
            log = outcome.log.splitlines()
            for line in log[:LOG_LINES]:
                say(f"  {line[:200]}")
            if len(log) > LOG_LINES:
                say(f"  ({len(log) - LOG_LINES} more lines with --json)")
            say("\n  ".join(["Without the kit:", *outcome.commands]))
    raise typer.Exit(outcome.exit_status)


@on_a_program
def sweep(request: Request, scheduler: Scheduler = None) -> None:
    """Check a program on many releases and backends, printing each result as it comes."""
    with executor_at(scheduler) as executor:
        run = partial(
            kit.sweep,
            request.program,
            request.on,
            request.backends,
            executor=executor,
            **request.options,
        )
        if request.as_json:
            return say_json(run().to_json())
        with reporting_to(only_installs):
            run(on_result=lambda outcome: say(outcome_row(outcome)))


def only_installs(text: str) -> None:
    """A progress listener for commands whose rows of results already show the progress."""
    if text.startswith("Installing"):
        print(text, file=sys.stderr, flush=True)
