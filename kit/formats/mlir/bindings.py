"""Read and edit MLIR with a build's own Python bindings, which run in a worker."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from kit.core.errors import CannotRun, Failure, Untested
from kit.core.graph import NO_FUNCTION
from kit.core.judging.dataflow import Dataflow
from kit.core.options import Options
from kit.core.values.interface import Interface, choose_function
from kit.execution.environments import Environment
from kit.execution.job import Job
from kit.execution.workers import Worker
from kit.formats.mlir.types import interface_of
from kit.formats.op_words import classes_of

STAGE = "the MLIR bindings"


@dataclass(frozen=True)
class Bindings:
    environment: Environment
    package: str  # that has the bindings' `ir` module, such as iree.compiler
    limits: Options

    def interface(self, source: bytes, function: str | None) -> Interface:
        if function == NO_FUNCTION:
            return Interface(NO_FUNCTION, (), ())
        return self._choose(self.call("describe_functions", source=source), function)

    def interface_from_properties(self, properties: list[str], function: str | None) -> Interface:
        """Return the interface of IR that cannot be parsed, from its functions' attributes."""
        return self._choose(self.call("describe_declarations", properties=properties), function)

    def dataflow(self, source: bytes, function: str, dynamic_size: int) -> list[Dataflow]:
        described = self.call("describe_dataflow", source=source, name=function)
        return [
            Dataflow.of(each["inputs"], each["ops"], dynamic_size, classes_of) for each in described
        ]

    def call(self, function: str, **arguments: Any) -> Any:
        """One of the functions in `worker/`. Raises `Untested` if it fails."""
        variables = (*self.environment.variables, ("KIT_MLIR_PACKAGE", self.package))
        worker = Worker(
            replace(self.environment, variables=variables), Path(__file__).with_name("worker")
        )
        with Job(self.limits) as job:
            try:
                return worker.call(job, function, stage=STAGE, **arguments)
            except Untested:
                raise
            except Failure as failure:
                raise Untested(f"{STAGE} failed on the program: {failure}") from failure

    def _choose(self, described: dict[str, Any], function: str | None) -> Interface:
        if not described:
            raise CannotRun("the module has no public function to run")
        interfaces = {name: interface_of(name, each) for name, each in described.items()}
        return choose_function(interfaces, function)
