"""What an analysis may ask of a compiler. Every method raises `Failure` when it has no result."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from kit.core.errors import Unrecognised
from kit.core.graph import Graph
from kit.core.options import Config
from kit.core.program import Program
from kit.core.toolchain import Toolchain
from kit.core.values.arrays import Arrays, DType
from kit.core.values.interface import Signature
from kit.execution.job import Job
from kit.ir.trace import Snapshot, Trace


@dataclass(frozen=True)
class Handover:
    """IR from the middle of a compilation, and the raw flags with which to finish it."""

    format: str
    ir: str
    flags: tuple[str, ...] = ()


class Runnable(Protocol):
    @property
    def emulated(self) -> bool: ...

    @property
    def precision(self) -> DType | None:
        """The float type to which the compiler narrowed the program, if it did."""

    def run(self, signature: Signature, inputs: Arrays) -> Arrays: ...


class Compiler(Protocol):
    """One installed build."""

    def identity(self, config: Config) -> str:
        """Changes whenever the same request could give another result."""

    def signature(self, program: Program, job: Job) -> Signature:
        """Of a program in the compiler's own language. ONNX declares its own."""

    def compile(self, program: Program, job: Job) -> Runnable: ...

    def run_passes(self, program: Program, job: Job) -> Program:
        """The program after `job.config.passes` alone."""

    def round_trip(self, program: Program, job: Job) -> tuple[str, str] | None:
        """Print and parse; the IR before and after if its structure changed."""

    def trace(self, program: Program, job: Job, complete: bool = False) -> Trace:
        """Weights are left out, unless `complete`: then the snapshots can be handed over."""

    def handovers(self, ir: str, trace: Trace, retarget: bool) -> dict[str, Handover]:
        """Ways to finish a snapshot. With `retarget`, only those open to another backend."""

    def replay(self, snapshot: Snapshot, job: Job) -> str | None:
        """The module after this build has run that snapshot's pass on the IR before it."""

    def graph(self, program: Program, job: Job) -> Graph | None:
        """A program in the compiler's own language as a graph, if it can be edited."""

    def as_dispatches(self, program: Program, job: Job) -> Program | None:
        """The same program with one node for each kernel, if it has such a form."""


@dataclass(frozen=True)
class Family:
    """A compiler across its releases."""

    name: str
    releases: Sequence[str]  # oldest first
    backends: Sequence[str]
    formats: Sequence[str]
    package: str  # the distribution that a `local` build was installed from
    # The project's bug template: which part of a report goes under which heading.
    report_headings: Sequence[tuple[str, str]]
    requirements: Callable[[Toolchain], Sequence[str]]
    open: Callable[[Toolchain], Compiler]
    declines: Callable[[str], bool]  # whether a message is a deliberate "not supported"
    backend_in: Callable[[Sequence[str]], str | None] = lambda flags: None
    # Builds that are not the project's own, by release, with where they come from.
    third_party: dict[str, str] = field(default_factory=dict)

    def require(self, program_format: str, config: Config) -> None:
        if program_format not in self.formats:
            raise Unrecognised(
                f"{self.name} takes {' or '.join(self.formats)}, not {program_format}"
            )
        if config.backend not in self.backends:
            raise Unrecognised(f"{self.name} has no backend {config.backend} in the kit")
