"""Run and measure a program that XLA is known to compile."""

from collections.abc import Callable, Sequence
from typing import Any

from kit.compilers.measuring import REPETITION_SECONDS, REPETITIONS, Measurable, Meter
from kit.compilers.protocol import Module
from kit.compilers.python_scripts import SAVING_OUTPUTS, loaded_inputs
from kit.compilers.xla.driver import Driver, Staged
from kit.compilers.xla.scripts import Compilation, running
from kit.core.errors import CannotRun, Failure, Unsupported, Untested
from kit.core.program import Program
from kit.core.values.arrays import Arrays
from kit.core.values.interface import Interface
from kit.execution.job import COMPILER, RUNTIME, Job

# A call from Python into XLA takes this long by itself, give or take.
CALL_SECONDS = 2e-5


class XlaModule(Module, Measurable):
    def __init__(
        self, driver: Driver, program: Program, staged: Staged, flags: Sequence[str], job: Job
    ) -> None:
        self._driver, self._program, self._flags, self._job = driver, program, flags, job
        self._position = len(job.commands)
        self._unread: tuple[Arrays, list[Any]] = (), []
        self._compile(staged)

    def run(self, interface: Interface, inputs: Arrays) -> Arrays:
        if opaque := [p.name for p in (*interface.inputs, *interface.outputs) if p.dtype is None]:
            raise CannotRun(f"{opaque[0]} has a type that the kit cannot pass")
        if self._staged.shapes not in (None, [each.shape for each in inputs]):
            self._compile(self._driver.stage(self._program, self._job, inputs))
        self._record(running(loaded_inputs(inputs)), *SAVING_OUTPUTS)
        # Each request compiles again, so the runs that a check repeats are all made in one.
        if self._unread[0] is not inputs or not self._unread[1]:
            times = self._job.options.repeat
            self._unread = inputs, self._call("run", RUNTIME, inputs=inputs, times=times)
        return tuple(self._unread[1].pop(0))

    def run_time(self, interface: Interface, inputs: Arrays) -> Meter:
        arguments = f"[{', '.join(loaded_inputs(inputs))}], {REPETITIONS}, {REPETITION_SECONDS}"
        self._record_timing(f"run_time(executable, {arguments})")
        request = {"inputs": inputs, "repetitions": REPETITIONS, "seconds": REPETITION_SECONDS}
        return Meter(
            lambda: self._call("run_time", RUNTIME, **request),
            "CPU time on one core, of a call from Python",
            resolution=CALL_SECONDS,
        )

    def compile_time(self) -> Meter:
        self._record_timing(f"cpu_seconds(lambda: {self._compilation.expression()})")
        method = "CPU time on one core, of a second compilation in one process"
        return Meter(lambda: self._call("compile_time"), method)

    def size(self) -> Meter:
        sample = self._if_it_can("serialised_size", "serialise an executable")
        return Meter(sample, "bytes of the serialised executable", is_exact=True)

    def memory(self, interface: Interface, inputs: Arrays) -> Meter:
        sample = self._if_it_can("buffer_bytes", "say how much memory an executable needs")
        return Meter(sample, "bytes of the buffers that XLA assigns", is_exact=True)

    def _compile(self, staged: Staged) -> None:
        self._staged = staged
        self._compilation = Compilation.of(staged.path, self._flags)
        self._record()
        self._call("compile_only")

    def _record(self, *steps: str) -> None:
        """Record one script that compiles and runs, since no executable is written out."""
        del self._job.commands[self._position :]
        self._job.record(self._compilation.command(*steps))

    def _record_timing(self, figure: str) -> None:
        self._job.record(self._compilation.command(f"print({figure})", on_one_core=True))

    def _call(self, function: str, stage: str = COMPILER, **arguments: Any) -> Any:
        return self._driver.call(self._job, function, self._staged, self._flags, stage, **arguments)

    def _if_it_can(self, function: str, purpose: str) -> Callable[[], float]:
        self._job.record(self._compilation.command(f"print({function}(executable))"))

        def sample() -> float:
            try:
                figure = float(self._call(function))
            except Untested:
                raise
            except Failure as failure:
                raise Unsupported(f"this release cannot {purpose}: {failure}") from failure
            if not figure:
                raise Unsupported(f"this release cannot {purpose}")
            return figure

        return sample
