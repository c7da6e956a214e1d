"""The compiler protocol for one TVM build."""

import re
from collections.abc import Mapping
from dataclasses import replace
from functools import cache, partial
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from packaging.version import Version

from kit.compilers import capabilities
from kit.compilers.protocol import Build
from kit.compilers.tvm import diagnostics, scripts
from kit.compilers.tvm.environment import locate
from kit.compilers.tvm.flags import settings_for
from kit.compilers.tvm.releases import requirements
from kit.compilers.tvm.runtime import TvmModule
from kit.compilers.tvm.tracing import read_trace
from kit.core.errors import CannotRun, Failure, Untested
from kit.core.judging.dataflow import Dataflow
from kit.core.options import Options
from kit.core.program import Program
from kit.core.toolchain import Toolchain
from kit.core.values.arrays import Arrays, dtype_named
from kit.core.values.interface import Interface, Parameter, choose_function
from kit.execution.job import Job
from kit.execution.workers import Worker
from kit.ir.trace import Snapshot, Trace

_ONNX_ENTRY = "main"  # what the importer calls every graph
_IMPORTS_TORCH = re.compile(rb"^ *(?:import|from) .*\btorch\b", re.M)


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
        script = Path(__file__).with_name("worker")
        self._worker = Worker(locate(toolchain), script, diagnostics.explain)

    def identity(self, options: Options) -> str:
        return self._worker.environment.identity

    def compile(self, program: Program, job: Job) -> TvmModule:
        # In mode `passes` the job's folder already holds the program as it was before them.
        stem = "after-passes" if job.options.mode == "passes" else "model"
        source, settings = self._stage(program, job, stem), settings_for(job.options)
        only_kernels = program.format == "relax" and self._has_only_kernels(source, job)
        building = scripts.building(settings, only_kernels)
        job.record(scripts.command(source, building))
        position = len(job.commands) - 1

        @cache
        def roles(function: str, given: int) -> Any:
            return self._call(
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

        machine = self._call(job, "build", source=source, settings=settings)
        return TvmModule(job, machine, partial(_name_in_module, program), record_run)

    def tool_command(self, name: str) -> tuple[list[str | Path], Mapping[str, str]] | None:
        environment = self._worker.environment
        return ([environment.python], dict(environment.variables)) if name == "python" else None

    def interface(self, program: Program, job: Job) -> Interface:
        source, given = self._stage(program, job), _number_of_inputs(program)
        described = self._call(job, "describe_functions", source=source, given=given)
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
        source = self._stage(program, job)
        given = _number_of_inputs(program)
        described = self._call(job, "describe_dataflow", source=source, name=function, given=given)
        return [Dataflow.of(each["inputs"], each["ops"], dynamic_size) for each in described]

    def run_passes(self, program: Program, job: Job) -> Program:
        source, settings = self._stage(program, job), settings_for(job.options)
        passes = self._call(job, "find_passes", names=job.options.passes)
        steps = scripts.transforming(settings, passes, "after-passes.py")
        job.record(scripts.command(source, steps))
        text = self._call(job, "transform", source=source, settings=settings, passes=passes)
        return replace(program, format="relax", source=text.encode())

    def round_trip(self, program: Program, job: Job) -> tuple[str, str] | None:
        source = self._stage(program, job)
        job.record(scripts.command(source, scripts.ROUND_TRIP))
        changed = self._call(job, "round_trip", source=source, settings=settings_for(job.options))
        if job.options.flags:
            job.note("the flags had no effect: TVM runs no pass in a round trip")
        return (changed[0], changed[1]) if changed else None

    def trace(self, program: Program, job: Job, complete: bool = False) -> Trace:
        log, failure = job.folder / "passes.jsonl", None
        request = {"source": self._stage(program, job), "settings": settings_for(job.options)}
        try:
            self._call(
                job, "trace", **request, passes=job.options.passes, log=log, complete=complete
            )
        except Failure as stopped:
            if isinstance(stopped, Untested) or not log.exists():
                raise
            failure = stopped
        return read_trace(log, str(self._toolchain), job, failure)

    def resumptions(
        self, ir: str, trace: Trace, retarget: bool
    ) -> dict[str, capabilities.Resumption]:
        if "@R.function" not in ir and "@R.function" in trace[0].text:
            return {}  # the Relax functions are set aside, and the rest cannot be built on its own
        return {"from the start": capabilities.Resumption("relax", ir)}

    def replay(self, snapshot: Snapshot, job: Job) -> str | None:
        before = Program("relax", snapshot.trace[snapshot.index - 1].text.encode())
        with Job(job.options.changed(mode="passes", passes=(snapshot.name,))) as alone:
            return self.run_passes(before, alone).text

    def _call(self, job: Job, function: str, **arguments: Any) -> Any:
        try:
            return self._worker_for(arguments.get("source", {})).call(job, function, **arguments)
        finally:
            diagnostics.require_known_cpu(job.log)

    def _has_only_kernels(self, source: dict[str, Any], job: Job) -> bool:
        text = source["path"].read_bytes()
        if b"@R.function" in text or source["uses_torch"]:
            return False
        try:
            with job.off_the_record():
                return bool(self._call(job, "has_only_kernels", source=source))
        except Failure:
            return False  # building it will say why

    def _worker_for(self, source: dict[str, Any]) -> Worker:
        """A program that imports PyTorch gets the kit's, in a worker that has imported it."""
        if not source.get("uses_torch") or not (torch := find_spec("torch")) or not torch.origin:
            return self._worker
        environment = self._worker.environment
        variables = (
            *environment.variables,
            ("KIT_TORCH_FOLDER", str(Path(torch.origin).parents[1])),
        )
        return replace(self._worker, environment=replace(environment, variables=variables))

    def _stage(self, program: Program, job: Job, stem: str = "model") -> dict[str, Any]:
        """Write the program into the job's folder, and describe it for the worker."""
        uses_torch = program.format == "relax" and bool(_IMPORTS_TORCH.search(program.source))
        if self._toolchain.version:
            needed = [line.split()[0] for line in requirements(self._toolchain)]
            if uses_torch:
                needed.append(f"torch=={Version(metadata.version('torch')).public}")
            job.record_install(needed)
        path = (job.folder / program.filename).with_stem(stem)
        path.write_bytes(program.source)
        return {
            "format": program.format,
            "path": path,
            "training": _is_training(program),
            "uses_torch": uses_torch,
        }


def _name_in_module(program: Program, function: str) -> str:
    """The importer renames an ONNX graph, and IR that was printed from one keeps the new name."""
    if program.format == "onnx":
        return _ONNX_ENTRY
    defined = re.findall(r"^ *def (\w+)\(", program.text, re.M)
    is_printed = "@I.ir_module" in program.text and _ONNX_ENTRY in defined
    return _ONNX_ENTRY if is_printed and function not in defined else function


def _number_of_inputs(program: Program) -> int | None:
    return None if program.inputs is None else len(program.inputs)


def _is_training(program: Program) -> bool:
    if program.format != "onnx":
        return False
    from kit.formats.onnx.source import normalises_by_batch

    return normalises_by_batch(program.source)


def _parameter(described: list[Any]) -> Parameter:
    name, element, shape = described
    return Parameter(name, dtype_named(element), None if shape is None else tuple(shape))
