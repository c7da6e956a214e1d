"""What a compiler offers if its bugs are reported as command lines."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any

from kit.core.consent import NamedFiles
from kit.core.judging.assertions import Assertion
from kit.core.lit import OutputTest
from kit.core.program import Program


@dataclass(frozen=True)
class PastedCommand:
    """What a compiler's own command line asks for."""

    options: dict[str, Any]
    notes: list[str] = field(default_factory=list)  # what in it was not used
    # Its flags that may write, load, run or copy a file, and so need the user's consent.
    touching_files: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Reproducer:
    """What a report's commands say of its program. Its options are in `compile_command`."""

    compile_command: str | None = None
    opset: int | None = None
    function: str | None = None
    inputs: tuple[Any, ...] = ()
    expected: tuple[Any, ...] = ()  # None for an output that is not to be compared
    assertions: tuple[Assertion, ...] = ()  # how each of the others is compared
    parameters: tuple[str, ...] = ()
    unusable: str = ""  # why its inputs are not to be had, and what to do
    unusable_expected: str = ""  # the same for its expected values
    split_marker: str = ""  # set if the pieces between these are programs of their own
    only_compiles: bool = False  # its commands stop before running, and ask for nothing more
    output_test: OutputTest | None = None
    notes: tuple[str, ...] = ()  # what in it was not used


class ReadingCommands(ABC):
    """A `Compiler` inherits from this, since a command is read before any build is chosen."""

    tools: tuple[str, ...]  # with which a compile command starts

    @abstractmethod
    def read_command(self, text: str, backend: str | None) -> PastedCommand | None:
        """Return the compile command in a text.

        None if the text holds no command of this compiler. A given `backend` replaces its.
        """

    @abstractmethod
    def commands_with(self, program: Program) -> str:
        """Return the commands in the program's comments, or in the report that it came from."""

    @abstractmethod
    def read_reproducer(self, text: str, program: Program, files: NamedFiles) -> Reproducer | None:
        """Return what the commands in `text` say of the program; None if none is its own."""

    @abstractmethod
    def touching_files_in(self, program: Program) -> list[str]:
        """Return the parts of a program that would make it write, load or run a file."""
