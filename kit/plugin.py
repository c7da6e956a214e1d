"""What a package needs in order to add a compiler to the kit. See docs/add-a-compiler.md."""

from kit.compilers.protocol import Build, Compiler, Module
from kit.core.errors import CannotRun, UnknownOption, UnknownSyntax, Untested
from kit.core.options import Options
from kit.core.toolchain import Toolchain
from kit.core.values.interface import Interface
from kit.execution.environments import Environment, environment_for
from kit.execution.job import RUNTIME, Job
from kit.execution.workers import Worker

__all__ = [
    "RUNTIME",
    "Build",
    "CannotRun",
    "Compiler",
    "Environment",
    "Interface",
    "Job",
    "Module",
    "Options",
    "Toolchain",
    "UnknownOption",
    "UnknownSyntax",
    "Untested",
    "Worker",
    "environment_for",
]
