"""The compiler protocol for one TVM build."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from kit.compilers import capabilities
from kit.compilers.measuring import Kernel, Profiling
from kit.compilers.protocol import Build
from kit.compilers.tvm import diagnostics, resuming, scripts
from kit.compilers.tvm.driver import Driver, name_in_module
from kit.compilers.tvm.editing import TvmEditing
from kit.compilers.tvm.flags import settings_for
from kit.compilers.tvm.runtime import TvmModule
from kit.compilers.tvm.testing import TvmWritingTests
from kit.compilers.tvm.tracing import History, has_snapshots, read_trace
from kit.core.errors import CannotRun, Failure, Untested, Verdict
from kit.core.judging.dataflow import Dataflow
from kit.core.options import Options
from kit.core.program import Program
from kit.core.toolchain import Toolchain
from kit.core.values.arrays import Arrays, dtype_named
from kit.core.values.interface import Interface, Parameter, choose_function
from kit.execution.job import Job
from kit.formats.op_words import classes_of
from kit.ir.assembly import functions_in
from kit.ir.trace import Snapshot, Trace


class TvmBuild(
    Build,
    TvmEditing,
    TvmWritingTests,
    capabilities.Inspecting,
    capabilities.Tracing,
    capabilities.Resuming,
    capabilities.Evaluating,
    capabilities.RunningPasses,
    capabilities.RoundTripping,
    Profiling,
):
    def __init__(self, toolchain: Toolchain) -> None:
        self._toolchain = toolchain
        self._driver = Driver(toolchain)

    def identity(self, options: Options) -> str:
        return self._driver.environment.identity

    def compile(self, program: Program, job: Job) -> TvmModule:
        return TvmModule(self._driver, program, job)

    def tool_command(self, name: str) -> tuple[list[str | Path], Mapping[str, str]] | None:
        environment = self._driver.environment
        return ([environment.python], dict(environment.variables)) if name == "python" else None

    def interface(self, program: Program, job: Job) -> Interface:
        source, given = self._driver.stage(program, job), _number_of_inputs(program)
        described = self._driver.call(job, "describe_functions", source=source, given=given)
        functions = {
            name: Interface(name, tuple(map(_parameter, inputs)), tuple(map(_parameter, outputs)))
            for name, (inputs, outputs) in described.items()
        }
        if not functions:
            raise CannotRun("the module has no public function to run")
        return choose_function(functions, program.function)

    def dataflow(
        self, program: Program, function: str, dynamic_size: int, job: Job
    ) -> list[Dataflow]:
        source = self._driver.stage(program, job)
        given = _number_of_inputs(program)
        described = self._driver.call(
            job, "describe_dataflow", source=source, name=function, given=given
        )
        return [
            Dataflow.of(each["inputs"], each["ops"], dynamic_size, classes_of) for each in described
        ]

    def run_passes(self, program: Program, job: Job) -> Program:
        source, settings = self._driver.stage(program, job), settings_for(job.options)
        passes = self._driver.call(job, "find_passes", names=job.options.passes)
        steps = scripts.transforming(settings, passes, "after-passes.py")
        job.record(scripts.command(source, steps))
        text = self._driver.call(job, "transform", source=source, settings=settings, passes=passes)
        return replace(program, format="relax", source=text.encode())

    def round_trip(self, program: Program, job: Job) -> tuple[str, str] | None:
        source = self._driver.stage(program, job)
        job.record(scripts.command(source, scripts.ROUND_TRIP))
        changed = self._driver.call(
            job, "round_trip", source=source, settings=settings_for(job.options)
        )
        if job.options.flags:
            job.note("the flags had no effect: TVM runs no pass in a round trip")
        return (changed[0], changed[1]) if changed else None

    def trace(self, program: Program, job: Job, complete: bool = False) -> Trace:
        log, failure = job.folder / "passes.jsonl", None
        request = {
            "source": self._driver.stage(program, job),
            "settings": settings_for(job.options),
        }
        try:
            self._driver.call(
                job, "trace", **request, passes=job.options.passes, log=log, complete=complete
            )
        except Failure as stopped:
            if isinstance(stopped, Untested) or not has_snapshots(log):
                raise
            failure = stopped
        return read_trace(log, program, str(self._toolchain), job, failure)

    def resumptions(
        self, ir: str, trace: Trace, retarget: bool
    ) -> dict[str, capabilities.Resumption]:
        return resuming.resumptions(ir, trace, retarget)

    def replay(self, snapshot: Snapshot, job: Job) -> str | None:
        if not (before := resuming.just_before(snapshot)):
            return None
        request = {"source": self._driver.stage(before, job), "settings": settings_for(job.options)}
        after = self._driver.call(job, "replay", **request, name=snapshot.name)
        return resuming.in_place_of(snapshot, after) if after else None

    def pass_times(self, program: Program, job: Job) -> dict[str, float]:
        request = {
            "source": self._driver.stage(program, job),
            "settings": settings_for(job.options),
        }
        return dict(self._driver.call(job, "pass_times", **request))

    def compiled_kernels(self, program: Program, job: Job) -> list[Kernel]:
        request = {
            "source": self._driver.stage(program, job),
            "settings": settings_for(job.options),
        }
        kernels, assembly = self._driver.call(job, "describe_kernels", **request)
        functions = functions_in(assembly)
        # A kernel's own symbol only unpacks its arguments.
        return [
            Kernel(name, script, code)
            for name, script in kernels.items()
            if (code := functions.get(f"{name}_compute_") or functions.get(name))
        ]

    def evaluate(
        self, program: Program, snapshot: Snapshot, interface: Interface, inputs: Arrays, job: Job
    ) -> Arrays:
        path = []
        if snapshot.index:
            positions = History.of(snapshot.trace).positions
            later = snapshot.trace[1 : snapshot.index + 1]
            path = [(positions[each.index].call, each.name) for each in later]
        try:
            result = self._driver.call(
                job,
                "evaluate",
                source=self._driver.stage(program, job),
                settings=settings_for(job.options),
                passes=job.options.passes,
                path=path,
                function=name_in_module(program, interface.function),
                inputs=inputs,
            )
        except Untested:
            raise
        except Failure as failure:  # a crash or a time-out here says nothing of the snapshot
            raise Untested(f"the interpreter gave no result: {failure}") from failure
        if fault := result.get("fault"):
            raise Failure(Verdict.RUNTIME_ERROR, fault, diagnostics.without_names(fault))
        return tuple(result["outputs"])


def _number_of_inputs(program: Program) -> int | None:
    return None if program.inputs is None else len(program.inputs)


def _parameter(described: list[Any]) -> Parameter:
    name, element, shape = described
    return Parameter(name, dtype_named(element), None if shape is None else tuple(shape))
