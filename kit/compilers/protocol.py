"""What a compiler must offer: list its releases, install one, compile, and run.

Everything else is optional, and is in `capabilities.py`. A method that has no result raises
`Failure`, whose verdict becomes the outcome's.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from kit.core.consent import NamedFiles
from kit.core.judging.assertions import Assertion
from kit.core.lit import OutputTest
from kit.core.options import Options
from kit.core.program import Program
from kit.core.toolchain import Toolchain
from kit.core.values.arrays import Arrays, DType
from kit.core.values.interface import Interface
from kit.execution.job import Job


class Module(ABC):
    """A compiled program."""

    emulated: bool = False  # whether its GPU kernels ran on the CPU
    precision: DType | None = None  # the float type to which the compiler narrowed it, if any
    # Set if it may run wrongly though the compiler is right. It completes "the result ...".
    why_unreliable: str | None = None

    @abstractmethod
    def run(self, interface: Interface, inputs: Arrays) -> Arrays:
        """The outputs of `interface.function`, in order."""

    def printed_results(self, interface: Interface, inputs: Arrays) -> str | None:
        """The outputs as the compiler's own runner prints them, if it has one."""
        return None


class Build(ABC):
    """One installed release, or a developer's own build."""

    @abstractmethod
    def identity(self, options: Options) -> str:
        """A text that changes whenever the same request could give another result."""

    @abstractmethod
    def compile(self, program: Program, job: Job) -> Module:
        """Compile with `job.options`."""

    def tool_command(self, name: str) -> tuple[list[str | Path], Mapping[str, str]] | None:
        """How to start one of its tools, and the variables that this needs."""
        return None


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


class Compiler(ABC):
    """A compiler across its releases. An entry point in the group `kit.compilers` names one."""

    name: str  # the same as its entry point's
    package: str  # the distribution that its releases are installed from
    releases: Sequence[str]  # oldest first
    # By Python version, such as "3.13": the first release with a wheel for it, if some have none.
    oldest_for_python: Mapping[str, str] = {}
    formats: Sequence[str]
    backends: Sequence[str] = ("cpu",)  # the first is the default
    # Those of target, opt_level, data_tiling, flags and parameters that it acts on. The user is
    # told of others.
    options: Sequence[str] = ()
    # A generated hunt draws one of these for each program. Repeat one to have it drawn more often.
    hunted_configs: Sequence[Mapping[str, Any]] = ({},)
    comes_with_the_kit: bool = False  # so `@local` is always there
    # Builds that are not the project's own, by release, with where they come from.
    third_party: Mapping[str, str] = {}
    # The project's bug template: which part of a report goes under which heading. A part with no
    # heading follows the one before it.
    report_headings: Sequence[tuple[str, str]] = (
        ("actual", "What happened"),
        ("expected", "What should happen"),
        ("steps", "Steps to reproduce"),
        ("version", "Versions"),
        ("context", "Further findings"),
    )

    @abstractmethod
    def open(self, toolchain: Toolchain) -> Build:
        """The build, installed first if need be."""

    def requirements(self, toolchain: Toolchain) -> Sequence[str]:
        """What pip must install for a release."""
        return [f"{self.package}=={toolchain.packaged_version}"]

    def report_answers(self, toolchain: Toolchain) -> Mapping[str, str]:
        """The text of each part in `report_headings` that only this project's template asks for."""
        return {}

    def declines(self, message: str) -> bool:
        """Whether an error message is a deliberate "not supported"."""
        return "not supported" in message.lower() or "unimplemented" in message.lower()

    def backend_in(self, flags: Sequence[str]) -> str | None:
        """The backend that raw flags choose, if they do."""
        return None

    def names_a_target(self, flag: str) -> bool:
        """Whether the result would depend on the machine without this flag."""
        return False

    def read_command(self, text: str, backend: str | None) -> PastedCommand | None:
        """Return the compile command in a text.

        None if the text holds no command of this compiler. A given `backend` replaces its.
        """
        return None

    def commands_with(self, program: Program) -> str:
        """Return the commands in the program's comments, or in the report that it came from."""
        return ""

    def read_reproducer(self, text: str, program: Program, files: NamedFiles) -> Reproducer | None:
        """Return what the commands in `text` say of the program; None if none is its own."""
        return None

    def touching_files_in(self, program: Program) -> list[str]:
        """Return the parts of a program that would make it write, load or run a file."""
        return []

    def backend_named_by(self, program: Program) -> str | None:
        """The backend that IR from the middle of a compilation was on its way to."""
        return None

    def safer_options(self, options: Options) -> Iterator[tuple[dict[str, Any], str]]:
        """Options that may avoid a bug which `options` has, each with its name in words."""
        for backend in self.backends:
            if backend != options.backend:
                yield {"backend": backend}, f"backend {backend}"
