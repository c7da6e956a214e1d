"""The plain steps: compile a program, and run it."""

import threading
from collections.abc import Sequence
from typing import Any

from kit.analysis.check.preparing import interface_of
from kit.analysis.request import commands_with
from kit.compilers.capabilities import RunningPasses, require
from kit.compilers.protocol import Build, Module
from kit.compilers.registry import compiler_of, open_for, select_one
from kit.core.display import Displayable
from kit.core.errors import Failure, Untested
from kit.core.options import COMPILERS_OWN_TARGET, swept_options
from kit.core.program import Program
from kit.core.setup import Setup
from kit.core.values.arrays import Array, Arrays, DType
from kit.execution.job import Job


class Executable(Displayable):
    """A compiled program. Its files last as long as it does."""

    def __init__(self, program: Program, setup: Setup) -> None:
        self.toolchain = str(setup.toolchain)
        self.backend = setup.backend
        self._program, self._setup = program, setup
        self._job = Job(setup.options)
        self._running = threading.Lock()  # runs share the job's files
        self._build = open_for(program, setup)
        note_unused_options(setup, self._job, program)
        self._module = compile_program(program, setup, self._build, self._job)

    @property
    def commands(self) -> tuple[str, ...]:
        return tuple(self._job.commands)

    @property
    def notes(self) -> tuple[str, ...]:
        return (*self._program.notes, *self._setup.notes, *self._job.notes)

    @property
    def emulated(self) -> bool:
        return self._module.emulated

    @property
    def precision(self) -> DType | None:
        """The float type to which a run showed that the compiler narrowed the program, if any."""
        return self._module.precision

    def run(self, *inputs: Any) -> Array | Arrays:
        """The output, or a tuple if there are several. Raises `Failure` if there is none."""
        outputs = self.outputs_for(inputs)
        return outputs[0] if len(outputs) == 1 else outputs

    def outputs_for(self, inputs: Sequence[Any]) -> Arrays:
        interface = interface_of(self._program, self._build, self._job)
        with self._running:
            return self._module.run(interface, interface.fit_inputs(inputs))

    def __repr__(self) -> str:
        return f"<Executable: {self.toolchain}, {self.backend}>"


def compile_program(program: Program, setup: Setup, build: Build, job: Job) -> Module:
    """Compile the program. In mode `passes`, `build` runs those and the finisher does the rest."""
    if setup.options.mode != "passes":
        return build.compile(program, job)
    runner = require(build, RunningPasses, setup.toolchain)
    transformed = runner.run_passes(program, job)
    # Raw flags are spelled for the release that ran the passes, so they stay with it.
    finisher = setup.with_options(flags=())
    if setup.options.finisher:
        finisher = finisher.on(select_one(setup.options.finisher))
        note_unused_options(finisher, job, transformed)
    job.options = finisher.options
    try:
        module = open_for(transformed, finisher).compile(transformed, job)
    except Failure as failure:
        # The question was about the passes, and those did their job.
        raise Untested(f"{finisher} could not finish the program: {failure}") from failure
    if why := runner.why_unfinishable(program, transformed):
        module.why_unreliable = (
            f"says nothing of the passes, since the finisher cannot take their IR: {why}"
        )
    return module


def compile_without_finishing(program: Program, setup: Setup, build: Build, job: Job) -> None:
    """Do only `build`'s own part of a compilation, and raise `Failure` if that fails."""
    if setup.options.mode == "passes":
        require(build, RunningPasses, setup.toolchain).run_passes(program, job)
    else:
        build.compile(program, job)


def note_unused_options(setup: Setup, job: Job, program: Program) -> None:
    """Say whose build this is, if not the project's, and which options can have no effect."""
    compiler = compiler_of(setup.toolchain)
    if source := compiler.third_party.get(setup.toolchain.build):
        job.note(source)
    if program.parameters and "parameters" not in compiler.options:
        job.note(f"the parameters were dropped: {compiler.name} loads none in the kit")
    if commands_with(program):
        job.note("the commands in the program's text were ignored; `kit check` applies them")
    given = setup.options.as_keywords()
    for name in swept_options():
        if given.get(name, COMPILERS_OWN_TARGET) == COMPILERS_OWN_TARGET:
            continue
        option = f"{name.replace('_', ' ')} {given[name]}"
        if name not in compiler.options:
            job.note(f"{option} was dropped: {compiler.name} has no such option")
        elif setup.options.mode == "round-trip":
            job.note(f"{option} was dropped: nothing is compiled in a round trip")
