"""How every command treats repeated options and interrupts."""

import os
import signal
import sys
from collections import Counter
from typing import Any

import typer
from typer.core import TyperCommand

from kit.cli.output import printable

_SIGNAL_STATUS = 128  # a shell adds the signal's number to this
_stopped_by = signal.SIGINT


def treat_termination_as_interrupt() -> None:
    """Make SIGTERM act as Ctrl-C, which keeps the best result and ends child processes."""

    def interrupt(number: int, frame: object) -> None:
        global _stopped_by
        _stopped_by = signal.Signals(number)
        raise KeyboardInterrupt

    signal.signal(signal.SIGTERM, interrupt)


def interrupted() -> typer.Exit:
    return typer.Exit(_SIGNAL_STATUS + _stopped_by)


class KitCommand(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        _, _, given = self.make_parser(ctx).parse_args(list(args))
        for parameter, times in Counter(given).items():
            if times > 1 and not parameter.multiple and not getattr(parameter, "is_flag", False):
                name = max(parameter.opts, key=len)
                print(f"warning: {name} is given {times} times; the last counts", file=sys.stderr)
        return super().parse_args(ctx, args)

    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except KeyboardInterrupt as stop:
            print(printable(" ".join(["Interrupted.", *notes_on(stop)])), file=sys.stderr)
            raise interrupted() from None
        except BrokenPipeError:  # its reader left; Typer would exit 1
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            raise typer.Exit(_SIGNAL_STATUS + signal.SIGPIPE) from None
        except EOFError as error:  # and so it would for this
            raise RuntimeError("a file or a pipe ended early") from error


def notes_on(exception: BaseException) -> list[str]:
    return list(getattr(exception, "__notes__", ()))
