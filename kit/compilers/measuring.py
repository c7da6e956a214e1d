"""What a compiler may offer for `--metric`: figures for a module, and where the time goes.

A compiler only takes samples. The kit decides when and how many, and never takes two at once.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass

from kit.compilers.capabilities import Capability
from kit.core.errors import Unsupported
from kit.core.program import Program
from kit.core.values.arrays import Arrays
from kit.core.values.interface import Interface
from kit.execution.job import Job

# One sample of run time is the best of this many repetitions, each at least this long.
REPETITIONS = 3
REPETITION_SECONDS = 0.01


@dataclass(frozen=True)
class Meter:
    """Takes samples of one metric.

    Making one adds to the job's commands one that prints the same figure without the kit.
    """

    sample: Callable[[], float]  # measures afresh, in seconds or bytes; raises `Failure`
    method: str  # such as "CPU time on one thread, by iree-benchmark-module"
    is_exact: bool = False  # so that one sample is enough
    resolution: float = 0  # a smaller difference between two figures means nothing
    read_with: str = "tail -n 1"  # a shell filter from all that the command prints to the figure


class Measurable:
    """A `Module` inherits from this, and overrides the metrics that it has.

    Times should be of one thread, and CPU time where the tool gives that, since other processes
    disturb those least.
    """

    def run_time(self, interface: Interface, inputs: Arrays) -> Meter:
        """Return a meter of one call, after a warm-up, without loading the module or its inputs."""
        raise Unsupported("this compiler cannot measure run time in the kit")

    def compile_time(self) -> Meter:
        """Return a meter of compiling the same program again."""
        raise Unsupported("this compiler cannot measure compile time in the kit")

    def size(self) -> Meter:
        """Return a meter of what the compiler would write to disk."""
        raise Unsupported("this compiler cannot measure the size of its result in the kit")

    def memory(self, interface: Interface, inputs: Arrays) -> Meter:
        """The peak during one call."""
        raise Unsupported("this compiler cannot measure peak memory in the kit")


@dataclass(frozen=True)
class Kernel:
    """One piece of generated code, such as an IREE dispatch."""

    name: str
    configuration: str  # how the compiler chose to lower it
    assembly: str
    sample: Callable[[], float] | None = None  # its run time alone, if it can be run alone

    @property
    def unnumbered_name(self) -> str:
        """Its name without its position, which shifts when a kernel is added or fused."""
        return re.sub(r"dispatch_\d+|\d+$", "", self.name)


class Profiling(Capability):
    """A `Build` inherits from this so that blame can say where the time went."""

    purpose = "say where the time goes"

    def pass_times(self, program: Program, job: Job) -> dict[str, float]:
        """The seconds in each pass of one compilation, without those of passes inside it."""
        return {}

    def compiled_kernels(self, program: Program, job: Job) -> list[Kernel]:
        """Return the program's kernels in order.

        They can be sampled for as long as the job lasts.
        """
        return []
