"""Work out which function to call, and with which inputs."""

from dataclasses import dataclass

from kit.analysis.check.memo import remembered
from kit.compilers.capabilities import Inspecting
from kit.compilers.protocol import Build
from kit.compilers.registry import compilers_taking, open_build
from kit.core.errors import KitError, Unsupported
from kit.core.program import Program
from kit.core.setup import Setup
from kit.core.toolchain import LOCAL, Toolchain
from kit.core.values.arrays import Arrays
from kit.core.values.generate import generate_inputs
from kit.core.values.interface import Interface
from kit.execution.job import Job


@dataclass(frozen=True)
class Call:
    interface: Interface
    inputs: Arrays
    expected: Arrays | None = None  # only if they were given


def prepare_call(program: Program, build: Build, job: Job) -> Call:
    """The given inputs fitted to the program's interface, or else generated ones."""
    interface = interface_of(program, build, job)
    expected = None if program.expected is None else interface.fit_expected(program.expected)
    if program.inputs is not None:
        return Call(interface, interface.fit_inputs(program.inputs), expected)
    if expected is not None and interface.inputs:
        raise KitError("Expected values were given without their inputs. Give the inputs too.")
    return Call(interface, generate_inputs(interface, program.seed), expected)


def call_on(program: Program, setup: Setup) -> Call:
    with Job(setup.options) as job:
        return prepare_call(program, open_build(setup.toolchain), job)


def interface_of(program: Program, build: Build, job: Job) -> Interface:
    def read() -> Interface:
        declared = program.handler.interface(program.source, program.function)
        return declared or inspector_for(program, build).interface(program, job)

    return program.interface or remembered(program, "interface", read)


def inspector_for(program: Program, build: Build) -> Inspecting:
    """The build, or if it cannot read programs, a compiler that comes with the kit and can."""
    if isinstance(build, Inspecting):
        return build
    for compiler in compilers_taking(program.format):
        if compiler.comes_with_the_kit:
            bundled = open_build(Toolchain(compiler.name, LOCAL))
            if isinstance(bundled, Inspecting):
                return bundled
    raise Unsupported(
        f"this compiler cannot {Inspecting.purpose}: it lacks the capability Inspecting"
    )
