"""Run and measure a module that a worker has built and holds. Saving one would need a linker."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

from kit.compilers.measuring import REPETITION_SECONDS, REPETITIONS, Measurable, Meter
from kit.compilers.protocol import Module
from kit.compilers.tvm import scripts
from kit.compilers.tvm.driver import Driver, name_in_module
from kit.compilers.tvm.flags import settings_for
from kit.core.errors import CannotRun, Failure
from kit.core.program import Program
from kit.core.values.arrays import Arrays
from kit.core.values.interface import Interface
from kit.execution.job import Job

# A first call also pages in code, and the allocator asks the system for memory in steps.
RESIDENT_MEMORY_RESOLUTION = 4 * 1024**2


class TvmModule(Module, Measurable):
    def __init__(self, driver: Driver, program: Program, job: Job) -> None:
        """Compile. Raises `Failure`."""
        self._driver, self._program, self._job = driver, program, job
        # In mode `passes` the job's folder already holds the program as it was before them.
        stem = "after-passes" if job.options.mode == "passes" else "model"
        self._source, settings = driver.stage(program, job, stem), settings_for(job.options)
        self._request = {"source": self._source, "settings": settings}
        self._only_kernels = program.format == "relax" and driver.has_only_kernels(
            self._source, job
        )
        self._building = scripts.building(settings, self._only_kernels)
        self._roles = cache(partial(_roles, driver, job, self._source))
        self._outputs: Arrays = ()
        job.record(scripts.command(self._source, self._building))
        self._position = len(job.commands) - 1
        self._machine = driver.call(job, "build", **self._request)

    def run(self, interface: Interface, inputs: Arrays) -> Arrays:
        if opaque := [p.name for p in interface.inputs if p.dtype is None]:
            raise CannotRun(f"{opaque[0]} has a type that the kit cannot pass")
        function = name_in_module(self._program, interface.function)
        self._outputs = ()
        try:
            self._outputs = tuple(self._machine.call(self._job, function=function, inputs=inputs))
            return self._outputs
        except Failure as failure:
            target = self._job.options.target
            if failure.signature == "SIGILL" and target not in (None, "host"):
                raise CannotRun(f"this machine's CPU cannot run code for {target}") from failure
            raise
        finally:
            # One script builds and runs, since the module is never written to a file.
            if self._only_kernels:
                roles = self._roles(function, len(inputs))
                steps = scripts.running_kernel(function, inputs, self._outputs, *roles)
            else:
                steps = scripts.running(function, inputs)
            del self._job.commands[self._position :]
            self._record([*self._building, *steps])

    def run_time(self, interface: Interface, inputs: Arrays) -> Meter:
        sample = self._sampler(interface, inputs, scripts.timing, "run_time")
        return Meter(
            partial(sample, repeat=REPETITIONS, seconds=REPETITION_SECONDS),
            "real time on one thread, by TVM's time evaluator",
        )

    def memory(self, interface: Interface, inputs: Arrays) -> Meter:
        return Meter(
            self._sampler(interface, inputs, scripts.measuring_memory, "memory"),
            "how far one call raises the peak of the process's resident memory",
            resolution=RESIDENT_MEMORY_RESOLUTION,
        )

    def compile_time(self) -> Meter:
        self._record(scripts.timed(self._building))
        sample = partial(self._driver.call, self._job, "compile_time", **self._request)
        return Meter(sample, "CPU time of TVM's build, without the importer")

    def size(self) -> Meter:
        self._record([*self._building, *scripts.SIZE])
        sample = partial(self._driver.call, self._job, "size", **self._request)
        return Meter(sample, "the size of the object files that TVM exports", is_exact=True)

    def _sampler(
        self, interface: Interface, inputs: Arrays, steps: Callable[[str], list[str]], metric: str
    ) -> Callable[..., float]:
        function = name_in_module(self._program, interface.function)
        if self._only_kernels:
            roles = self._roles(function, len(inputs))
            arguments = scripts.kernel_arguments(inputs, self._outputs, *roles)
        else:
            arguments = scripts.arguments(inputs)
        self._record([*self._building, *arguments, *steps(function)])
        return partial(
            self._machine.call, self._job, metric=metric, function=function, inputs=inputs
        )

    def _record(self, steps: list[str]) -> None:
        self._job.record(scripts.command(self._source, steps))


def _roles(driver: Driver, job: Job, source: dict[str, Any], function: str, given: int) -> Any:
    return driver.call(job, "describe_kernel_call", source=source, name=function, given=given)
