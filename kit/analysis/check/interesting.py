"""The user's own predicate: `--interesting COMMAND`, or `interesting=function`."""

import re
import shlex
import shutil
from collections.abc import Callable
from dataclasses import replace

from kit.core.errors import UNTESTED_STATUS, KitError
from kit.core.options import as_arguments
from kit.core.outcome import Outcome
from kit.core.predicate import Answer, AnyFailure, Predicate, UserFunction
from kit.core.program import Program
from kit.core.setup import Setup
from kit.execution.job import Job
from kit.execution.process import run_process

Interesting = str | Callable[[Outcome], object] | None
_SHELL_SYNTAX = re.compile(r"[!({\[~]|.*[=$]|(?:if|for|case|cd|exit|exec|command|\.|:)$")


def predicate_for(interesting: Interesting) -> Predicate:
    """Return the user's predicate, or else one that follows any failure."""
    if interesting is None:
        return AnyFailure()
    if isinstance(interesting, str):
        return UserCommand(interesting)
    if not callable(interesting):
        raise KitError("interesting takes a command, or a function of an Outcome.")
    return UserFunction(interesting)


class UserCommand(Predicate):
    """A shell command that exits 0 for yes, 125 for unknown, and anything else for no.

    The candidate's file is added as its last argument, with its values in files beside it.
    """

    description = "interesting"

    def __init__(self, command: str) -> None:
        try:
            first = shlex.split(command)[0]
        except (ValueError, IndexError):
            raise KitError(f"--interesting {command!r} is not a command. Check it.") from None
        # Otherwise every answer would be no, and the search would report that as a finding.
        if not shutil.which(first) and not _SHELL_SYNTAX.match(first):
            raise KitError(
                f"--interesting cannot run {first!r}. Give the path of an executable file, "
                "such as ./test.sh."
            )
        self._command = command.strip()

    def ask(self, program: Program, setup: Setup, outcome: Outcome) -> Answer:
        values = replace(program, inputs=outcome.inputs, expected=outcome.expected)
        variables = {"KIT_TOOLCHAIN": str(setup.toolchain), "KIT_OPTIONS": _arguments(setup)}
        with Job(setup.options) as job:
            for name, content in values.files().items():
                (job.folder / name).write_bytes(content)
            finished = run_process(
                ["sh", "-c", f'{self._command} "$@"', "sh", job.folder / program.filename],
                seconds=setup.options.timeout,
                memory=job.memory_limit,
                environment=variables,
            )
        if finished.exceeded or finished.status == UNTESTED_STATUS:
            return Answer.UNKNOWN
        return Answer.YES if finished.ok else Answer.NO


def _arguments(setup: Setup) -> str:
    return shlex.join(as_arguments(setup.options.as_keywords()))
