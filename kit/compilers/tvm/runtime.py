"""Run and measure a module that a worker has built and holds. Saving one would need a linker."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

from kit.compilers.measuring import REPETITION_SECONDS, REPETITIONS, Measurable, Meter
from kit.compilers.protocol import Module
from kit.compilers.python_scripts import SAVING_OUTPUTS, keywords, literal, loaded_inputs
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
_REPEATING = {"repeat": REPETITIONS, "min_repeat_ms": round(REPETITION_SECONDS * 1000)}


class TvmModule(Module, Measurable):
    def __init__(self, driver: Driver, program: Program, job: Job) -> None:
        """Compile. Raises `Failure`."""
        self._driver, self._program, self._job = driver, program, job
        # In mode `passes` the job's folder already holds the program as it was before them.
        stem = "after-passes" if job.options.mode == "passes" else "model"
        self._source, settings = driver.stage(program, job, stem), settings_for(job.options)
        self._request = {"source": self._source, "settings": settings}
        self._kernels = driver.bare_kernels(self._source, job)
        self._compiling = scripts.compiled(settings, self._kernels)
        self._building = scripts.machine(settings, self._kernels)
        self._roles = cache(partial(_roles, driver, job, self._source, self._kernels is not None))
        self._outputs: Arrays = ()
        self._record(f"vm = {self._building}")
        self._position = len(job.commands) - 1
        self._machine = driver.call(job, "build", **self._request)

    def run(self, interface: Interface, inputs: Arrays) -> Arrays:
        if opaque := [p.name for p in interface.inputs if p.dtype is None]:
            raise CannotRun(f"{opaque[0]} has a type that the kit cannot pass")
        function = name_in_module(self._program, interface.function)
        if (roles := self._roles(function, len(inputs))) and len(roles[0]) != len(inputs):
            raise CannotRun("the kernel takes its arguments packed, and no longer one by one")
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
            calling = scripts.calling(function, roles)
            del self._job.commands[self._position :]
            self._record(*self._ready_to_call(function, inputs), *calling, *SAVING_OUTPUTS)

    def run_time(self, interface: Interface, inputs: Arrays) -> Meter:
        sample = self._sampler("time_of_call", interface, inputs, **_REPEATING)
        return Meter(sample, "real time on one thread, by TVM's time evaluator")

    def memory(self, interface: Interface, inputs: Arrays) -> Meter:
        return Meter(
            self._sampler("memory_of_call", interface, inputs),
            "how far one call raises the peak of the process's resident memory",
            resolution=RESIDENT_MEMORY_RESOLUTION,
        )

    def compile_time(self) -> Meter:
        self._record(f"print(cpu_seconds(lambda: {self._building}))")
        sample = partial(self._driver.call, self._job, "compile_time", **self._request)
        return Meter(sample, "CPU time of TVM's build, without the importer")

    def size(self) -> Meter:
        self._record(f"print(object_bytes({self._compiling}))")
        sample = partial(self._driver.call, self._job, "size", **self._request)
        return Meter(sample, "the size of the object files that TVM exports", is_exact=True)

    def _sampler(
        self, meter: str, interface: Interface, inputs: Arrays, **options: int
    ) -> Callable[[], float]:
        """Return what takes a sample with `meter`, a function of `worker/stock.py`."""
        function = name_in_module(self._program, interface.function)
        figure = f"{meter}(vm, {literal(function)}, arguments{keywords(options)})"
        self._record(*self._ready_to_call(function, inputs), f"print({figure})")
        request = {"function": function, "inputs": inputs, "meter": meter, **options}
        return partial(self._machine.call, self._job, **request)

    def _ready_to_call(self, function: str, inputs: Arrays) -> list[str]:
        roles = self._roles(function, len(inputs))
        arguments = scripts.arguments(loaded_inputs(inputs), inputs, self._outputs, roles)
        return [f"vm = {self._building}", arguments]

    def _record(self, *steps: str) -> None:
        self._job.record(scripts.command(self._source, steps))


def _roles(
    driver: Driver, job: Job, source: dict[str, Any], is_kernel: bool, function: str, given: int
) -> Any:
    request = {"source": source, "name": function, "given": given}
    return driver.call(job, "describe_kernel_call", **request) if is_kernel else None
