"""The compiler protocol for one TVM build."""

from dataclasses import replace
from typing import Any

import numpy as np

from kit.compilers.protocol import Handover
from kit.compilers.tvm import scripts
from kit.compilers.tvm.build import locate
from kit.compilers.tvm.flags import settings_for
from kit.compilers.tvm.releases import THIRD_PARTY, requirements
from kit.compilers.tvm.runtime import TvmModule
from kit.compilers.tvm.tracing import read_trace
from kit.compilers.tvm.workers import ask
from kit.core.errors import CannotRun, Failure, Untested
from kit.core.options import Config
from kit.core.program import Program
from kit.core.toolchain import Toolchain
from kit.core.values.arrays import ELEMENT_TYPES
from kit.core.values.interface import Parameter, Signature, choose_function
from kit.execution.job import Job
from kit.ir.trace import Snapshot, Trace

_DTYPES = {dtype.name: dtype for dtype in map(np.dtype, ELEMENT_TYPES.values())}


class TvmCompiler:
    def __init__(self, toolchain: Toolchain) -> None:
        self.build = locate(toolchain)

    def identity(self, config: Config) -> str:
        return self.build.stamp

    def signature(self, program: Program, job: Job) -> Signature:
        described = ask(self.build, job, "signatures", source=self._stage(program, job))
        functions = {
            name: Signature(name, *(tuple(_parameter(*p) for p in side) for side in sides))
            for name, sides in described.items()
        }
        if not functions:
            raise CannotRun("the module has no public Relax function to run")
        return choose_function(functions, program.function)

    def compile(self, program: Program, job: Job) -> TvmModule:
        # In mode `passes` the job's folder already holds the program as it was before them.
        stem = "after-passes" if job.config.mode == "passes" else "model"
        source, settings = self._stage(program, job, stem), settings_for(job)
        job.record(scripts.command(source, scripts.building(settings)))
        position, address = len(job.commands) - 1, job.folder / "module.socket"

        def record_run(steps: list[str]) -> None:
            """One script builds and runs, since the module is never written to a file."""
            del job.commands[position:]
            job.record(scripts.command(source, [*scripts.building(settings), *steps]))

        names = ask(self.build, job, "build", source=source, settings=settings, address=address)
        return TvmModule(job, address, names, record_run)

    def run_passes(self, program: Program, job: Job) -> Program:
        source, settings = self._stage(program, job), settings_for(job)
        passes = ask(self.build, job, "find_passes", names=job.config.passes)
        job.record(
            scripts.command(source, scripts.transforming(settings, passes, "after-passes.py"))
        )
        text = ask(self.build, job, "transform", source=source, settings=settings, passes=passes)
        return replace(program, format="relax", source=text.encode())

    def round_trip(self, program: Program, job: Job) -> tuple[str, str] | None:
        source = self._stage(program, job)
        job.record(scripts.command(source, scripts.ROUND_TRIP))
        changed = ask(self.build, job, "round_trip", source=source)
        return (changed[0], changed[1]) if changed else None

    def trace(self, program: Program, job: Job, complete: bool = False) -> Trace:
        log, failure = job.folder / "passes.jsonl", None
        request = {"source": self._stage(program, job), "settings": settings_for(job)}
        try:
            ask(
                self.build,
                job,
                "trace",
                **request,
                passes=job.config.passes,
                log=log,
                complete=complete,
            )
        except Failure as stopped:
            if isinstance(stopped, Untested) or not log.exists():
                raise
            failure = stopped
        return read_trace(log, str(self.build.toolchain), job, failure)

    def handovers(self, ir: str, trace: Trace, retarget: bool) -> dict[str, Handover]:
        # Once the Relax functions are set aside, what is left cannot be built on its own.
        return {"from the start": Handover("relax", ir)} if "@R.function" in ir else {}

    def replay(self, snapshot: Snapshot, job: Job) -> str | None:
        before = Program("relax", snapshot._trace[snapshot.index - 1].text.encode())
        with Job(replace(job.config, mode="passes", passes=(snapshot.name,))) as alone:
            return self.run_passes(before, alone).text

    def graph(self, program: Program, job: Job) -> None:
        """A Relax program is arbitrary Python, so it is not edited."""

    def as_dispatches(self, program: Program, job: Job) -> None:
        """TVM has no stage at which kernels can be cut out and built alone."""

    def _stage(self, program: Program, job: Job, stem: str = "model") -> dict[str, Any]:
        """Write the program into the job's folder, and describe it for the worker."""
        toolchain = self.build.toolchain
        if toolchain.version:
            job.record(["pip", "install", *(line.split()[0] for line in requirements(toolchain))])
        if label := THIRD_PARTY.get(toolchain.build):
            job.note(label)
        path = (job.folder / program._filename).with_stem(stem)
        path.write_bytes(program.source)
        return {"format": program.format, "path": path, "training": _is_training(program)}


def _is_training(program: Program) -> bool:
    if program.format != "onnx":
        return False
    from kit.formats.onnx.source import normalises_by_batch

    return normalises_by_batch(program.source)


def _parameter(name: str, dtype: str | None, shape: list[int | str] | None) -> Parameter:
    return Parameter(name, _DTYPES.get(dtype or ""), None if shape is None else tuple(shape))
