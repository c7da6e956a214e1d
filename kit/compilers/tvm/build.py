"""The compiler protocol for one TVM build."""

import re
from collections.abc import Mapping
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

from kit.compilers import capabilities
from kit.compilers.protocol import Build
from kit.compilers.tvm import resuming, scripts
from kit.compilers.tvm.driver import Driver
from kit.compilers.tvm.flags import settings_for
from kit.compilers.tvm.runtime import TvmModule
from kit.compilers.tvm.tracing import has_snapshots, read_trace
from kit.core.errors import CannotRun, Failure, Untested
from kit.core.judging.dataflow import Dataflow
from kit.core.options import Options
from kit.core.program import Program
from kit.core.toolchain import Toolchain
from kit.core.values.arrays import Arrays, dtype_named
from kit.core.values.interface import Interface, Parameter, choose_function
from kit.execution.job import Job
from kit.ir.trace import Snapshot, Trace

_ONNX_ENTRY = "main"  # what the importer calls every graph


class TvmBuild(
    Build,
    capabilities.Inspecting,
    capabilities.Tracing,
    capabilities.Resuming,
    capabilities.RunningPasses,
    capabilities.RoundTripping,
):
    def __init__(self, toolchain: Toolchain) -> None:
        self._toolchain = toolchain
        self._driver = Driver(toolchain)

    def identity(self, options: Options) -> str:
        return self._driver.environment.identity

    def compile(self, program: Program, job: Job) -> TvmModule:
        # In mode `passes` the job's folder already holds the program as it was before them.
        stem = "after-passes" if job.options.mode == "passes" else "model"
        source, settings = self._driver.stage(program, job, stem), settings_for(job.options)
        only_kernels = program.format == "relax" and self._driver.has_only_kernels(source, job)
        building = scripts.building(settings, only_kernels)
        job.record(scripts.command(source, building))
        position = len(job.commands) - 1

        @cache
        def roles(function: str, given: int) -> Any:
            return self._driver.call(
                job, "describe_kernel_call", source=source, name=function, given=given
            )

        def record_run(function: str, inputs: Arrays, outputs: Arrays) -> None:
            """One script builds and runs, since the module is never written to a file."""
            if only_kernels:
                steps = scripts.running_kernel(
                    function, inputs, outputs, *roles(function, len(inputs))
                )
            else:
                steps = scripts.running(function, inputs)
            del job.commands[position:]
            job.record(scripts.command(source, [*building, *steps]))

        machine = self._driver.call(job, "build", source=source, settings=settings)
        return TvmModule(job, machine, partial(_name_in_module, program), record_run)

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
        return [Dataflow.of(each["inputs"], each["ops"], dynamic_size) for each in described]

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


def _name_in_module(program: Program, function: str) -> str:
    """The importer renames an ONNX graph, and IR that was printed from one keeps the new name."""
    if program.format == "onnx":
        return _ONNX_ENTRY
    text = resuming.unpacked(program)[0]
    defined = re.findall(r"^ *def (\w+)\(", text, re.M)
    is_printed = "@I.ir_module" in text and _ONNX_ENTRY in defined
    return _ONNX_ENTRY if is_printed and function not in defined else function


def _number_of_inputs(program: Program) -> int | None:
    return None if program.inputs is None else len(program.inputs)


def _parameter(described: list[Any]) -> Parameter:
    name, element, shape = described
    return Parameter(name, dtype_named(element), None if shape is None else tuple(shape))
