"""Take a Relax program apart."""

from kit.compilers.capabilities import Editing
from kit.compilers.tvm.driver import Driver
from kit.core.errors import Unsupported
from kit.core.graph import Graph
from kit.core.program import Program
from kit.execution.job import Job
from kit.formats.relax.graph import RelaxGraph
from kit.formats.relax.script import FirstPass, Surroundings
from kit.formats.relax.spelling import respelled


class TvmEditing(Editing):
    _driver: Driver

    def graph(self, program: Program, job: Job) -> Graph:
        source = self._driver.stage(program, job)
        if source["resume"]:
            raise Unsupported("IR from the middle of a compilation cannot be taken apart")
        printed, public, first_pass = self._driver.call(job, "print_input", source=source)
        if not public:
            raise Unsupported("only a Relax function can be taken apart, and this has none")
        function = next(name for name in (program.function, "main", *public) if name in public)
        script = first_pass and Surroundings.of(program.source.decode(), FirstPass(**first_pass))
        return RelaxGraph(respelled(printed, self._driver.dialect(job)), str(function), script)
