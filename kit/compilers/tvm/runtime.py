"""Run a module that a worker has built and still holds. Saving one would need a linker."""

from collections.abc import Callable

from kit.compilers.protocol import Module
from kit.core.errors import CannotRun, Failure
from kit.core.values.arrays import Arrays
from kit.core.values.interface import Interface
from kit.execution.job import Job
from kit.execution.workers import Remote


class TvmModule(Module):
    def __init__(
        self,
        job: Job,
        machine: Remote,
        name_of: Callable[[str], str],
        record: Callable[[str, Arrays, Arrays], None],
    ) -> None:
        """`name_of` gives the module's name for a function of the program."""
        self._job, self._machine, self._name_of, self._record = job, machine, name_of, record

    def run(self, interface: Interface, inputs: Arrays) -> Arrays:
        if opaque := [p.name for p in interface.inputs if p.dtype is None]:
            raise CannotRun(f"{opaque[0]} has a type that the kit cannot pass")
        function = self._name_of(interface.function)
        outputs: Arrays = ()
        try:
            outputs = tuple(self._machine.call(self._job, function=function, inputs=inputs))
            return outputs
        except Failure as failure:
            target = self._job.options.target
            if failure.signature == "SIGILL" and target not in (None, "host"):
                raise CannotRun(f"this machine's CPU cannot run code for {target}") from failure
            raise
        finally:
            self._record(function, inputs, outputs)
