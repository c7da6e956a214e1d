"""Run a GPU module on the CPU when there is no device."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from kit.compilers.iree.build import Build
from kit.compilers.job import Job
from kit.errors import CannotRun
from kit.toolchains.process import Finished


@dataclass(frozen=True)
class Emulator:
    run_flags: Sequence[str]
    environment: Mapping[str, str]

    def require_no_fault(self, finished: Finished) -> None:
        """Raise `CannotRun` if the emulator, and not the program, spoiled this run."""


def compile_flags(job: Job) -> list[str]:
    """What the emulator needs the compiler to write beside the module."""
    return []


def start(build: Build, job: Job) -> Emulator:
    raise CannotRun(f"this machine has no {job.config.backend} device")
