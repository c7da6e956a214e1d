"""The plain steps: compile a program, and run it."""

from collections.abc import Sequence
from typing import Any, Unpack

from kit.analysis.check.reference import signature_for
from kit.compilers.protocol import Compiler, Runnable
from kit.compilers.registry import (
    DEFAULT_BACKEND,
    DEFAULT_TOOLCHAIN,
    FAMILIES,
    configure,
    open_compiler,
    select_one,
)
from kit.core.display import Displayable
from kit.core.errors import Failure, KitError, Untested
from kit.core.options import Config, Options
from kit.core.program import Program
from kit.core.progress import progress
from kit.core.toolchain import Toolchain
from kit.core.values.arrays import Array, Arrays
from kit.execution.job import Job


class Executable(Displayable):
    """A compiled program. Its files last as long as it does."""

    def __init__(self, program: Program, toolchain: Toolchain, config: Config) -> None:
        self.toolchain = str(toolchain)
        self.backend = config.backend
        self._program = program
        self._job = Job(config)
        self._compiler = open_for(program, toolchain, config)
        self._module = build(program, toolchain, self._compiler, self._job)

    @property
    def commands(self) -> tuple[str, ...]:
        return tuple(self._job.commands)

    @property
    def notes(self) -> tuple[str, ...]:
        return tuple(self._job.notes)

    @property
    def emulated(self) -> bool:
        return self._module.emulated

    def run(self, *inputs: Any) -> Array | Arrays:
        """The output, or a tuple if there are several. Raises `Failure` if there is none."""
        outputs = self._run(inputs)
        return outputs[0] if len(outputs) == 1 else outputs

    def _run(self, inputs: Sequence[Any]) -> Arrays:
        signature = signature_for(self._program, self._compiler, self._job)
        return self._module.run(signature, signature.fit_inputs(inputs))

    def __repr__(self) -> str:
        return f"<Executable: {self.toolchain}, {self.backend}>"


def compile(
    program: Program,
    on: str = DEFAULT_TOOLCHAIN,
    backend: str = DEFAULT_BACKEND,
    **options: Unpack[Options],
) -> Executable:
    """Compile with one toolchain. Raises `Failure`, which has the verdict, if that fails."""
    toolchain = select_one(on)
    config = configure(toolchain, backend, options)
    if config.mode == "round-trip":
        raise KitError("Mode 'round-trip' makes nothing to run. Use check() for it.")
    with progress(f"Compiling with {toolchain}"):
        return Executable(program, toolchain, config)


def open_for(program: Program, toolchain: Toolchain, config: Config) -> Compiler:
    """The compiler, if it takes this kind of program and backend at all."""
    if not isinstance(program, Program):
        raise KitError(f"Expected a Program, got {type(program).__name__}. See kit.Program.load.")
    family = FAMILIES[toolchain.compiler]
    family.require(program.format, config)
    return open_compiler(toolchain)


def build(program: Program, toolchain: Toolchain, compiler: Compiler, job: Job) -> Runnable:
    if source := FAMILIES[toolchain.compiler].third_party.get(toolchain.build):
        job.note(source)
    if job.config.mode != "passes":
        return compiler.compile(program, job)
    transformed = compiler.run_passes(program, job)
    finisher = select_one(job.config.finisher) if job.config.finisher else toolchain
    job.config = job.config.for_finisher()
    try:
        return open_for(transformed, finisher, job.config).compile(transformed, job)
    except Failure as failure:
        # The question was about the passes, and those did their job.
        raise Untested(f"{finisher} could not finish the program: {failure}") from failure
