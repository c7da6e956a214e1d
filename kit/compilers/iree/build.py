"""The compiler protocol, with every capability, for one IREE build."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from kit.compilers import capabilities
from kit.compilers.iree import controls, emulated, excerpts, frontend, resuming, tracing
from kit.compilers.iree.diagnostics import require_success
from kit.compilers.iree.flags import compile_flags, demotion_breaks_interface
from kit.compilers.iree.passes import pipeline_flag
from kit.compilers.iree.releases import DEMOTE_F64, backend_of, requirements
from kit.compilers.iree.runtime import IreeModule
from kit.compilers.iree.tools import BINDINGS, locate
from kit.compilers.protocol import Build
from kit.core.errors import CannotRun, Failure, UnknownSyntax, Untested, Verdict
from kit.core.judging.dataflow import Dataflow
from kit.core.options import Options
from kit.core.program import Program
from kit.core.toolchain import Toolchain
from kit.core.values.interface import Interface
from kit.execution.job import COMPILER, Job
from kit.formats.mlir.bindings import Bindings
from kit.formats.mlir.graph import MlirGraph
from kit.ir.trace import Snapshot, Trace

_FUNCTION_PROPERTIES = re.compile(r'^  "(?:func|util)\.func"\(\) <(\{.*\})> \(\{', re.M)


class IreeBuild(
    Build,
    capabilities.Inspecting,
    capabilities.Editing,
    capabilities.Tracing,
    capabilities.Resuming,
    capabilities.RunningPasses,
    capabilities.RoundTripping,
):
    def __init__(self, toolchain: Toolchain) -> None:
        self.tools = locate(toolchain)

    def identity(self, options: Options) -> str:
        return f"{self.tools.identity} {self.tools.has_device(backend_of(options).driver)}"

    def compile(self, program: Program, job: Job) -> IreeModule:
        if program.format == "mlir":
            excerpts.require_whole(program.source)
        flags = self._flags(program, job)
        # In mode `passes` the job's folder already holds the program as it was before them.
        name = "after-passes.mlir" if job.options.mode == "passes" else "model.mlir"
        mlir, module = self._stage(program, job, name), job.folder / "model.vmfb"
        on_device = self.tools.has_device(backend_of(job.options).driver)
        unrecorded = [] if on_device else emulated.compile_flags(job)
        try:
            self._run("iree-compile", program, [mlir, *flags, "-o", module], job, unrecorded)
        except Failure as failure:
            controls.require_usable_flags(self.tools, flags, failure, job.options)
            raise
        if not demotion_breaks_interface(mlir.read_bytes(), flags):
            return IreeModule(self.tools, job, module, flags)

        # The verdict on compiling is for the flags as given; this second module is for running.
        problem = "IREE's demotion of f64 leaves a torch or ONNX function with no usable interface"
        flags = [*flags, f"--{DEMOTE_F64}=false"]
        try:
            self._run("iree-compile", program, [mlir, *flags, "-o", module], job, unrecorded)
        except Untested:
            raise
        except Failure as failure:
            raise CannotRun(f"{problem}, and in f64 it does not compile: {failure}") from failure
        job.note(f"{problem}, so it was compiled again in f64 to be run")
        return IreeModule(self.tools, job, module, flags)

    def interface(self, program: Program, job: Job) -> Interface:
        try:
            return self._bindings(job).interface(program.source, program.function)
        except UnknownSyntax:
            if self.tools.has_bindings or not self.tools.find("iree-opt"):
                raise
        # The borrowed bindings lack some syntax of this build, but can still read its types.
        printing = ["--mlir-print-op-generic", "--mlir-print-local-scope", *frontend.ELIDE_WEIGHTS]
        generic = frontend.reprint(self.tools, self._stage(program, job), job, printing)
        properties = _FUNCTION_PROPERTIES.findall(generic)
        return self._bindings(job).interface_from_properties(properties, program.function)

    def dataflow(
        self, program: Program, function: str, dynamic_size: int, job: Job
    ) -> list[Dataflow]:
        return self._bindings(job).dataflow(program.source, function, dynamic_size)

    def graph(self, program: Program, job: Job) -> MlirGraph:
        return MlirGraph(self._bindings(job), program.source, self.interface(program, job).function)

    def as_dispatches(self, program: Program, job: Job) -> Program | None:
        if program.format != "mlir":  # an ONNX model's own nodes say more to its author
            return None
        flags = compile_flags(job.options, self.tools.knows, job.note)
        flags += ["--compile-to=flow", "--iree-native-bindings-support=false"]
        mlir, result = self._stage(program, job), job.folder / "flow.mlir"
        arguments: list[str | Path] = [mlir, *flags, "--mlir-print-local-scope", "-o", result]
        self._run("iree-compile", program, arguments, job)
        return replace(program, source=resuming.without_targets(result.read_text()).encode())

    def run_passes(self, program: Program, job: Job) -> Program:
        mlir, result = self._stage(program, job), job.folder / "after-passes.mlir"
        pipeline = pipeline_flag(self.tools, job)
        self._run("iree-opt", program, [mlir, pipeline, *job.options.flags, "-o", result], job)
        return replace(program, format="mlir", source=result.read_bytes())

    def why_unfinishable(self, before: Program, after: Program) -> str | None:
        return resuming.why_unfinishable(before.text, after.text)

    def round_trip(self, program: Program, job: Job) -> tuple[str, str] | None:
        mlir, printed = self._stage(program, job), job.folder / "round-trip.mlir"
        self._run("iree-opt", program, [mlir, *job.options.flags, "-o", printed], job)
        arguments: list[str | Path] = [printed, "-o", job.folder / "parsed.mlir"]
        command = [self.tools.tool("iree-opt"), *arguments]
        require_success(job.execute("the parser", command, shown=["iree-opt", *arguments]))
        generic = ["--mlir-print-op-generic"]
        before, after = (frontend.reprint(self.tools, f, job, generic) for f in (mlir, printed))
        if before == after:
            return None
        for file in (mlir, printed):
            job.record(["iree-opt", *generic, file, "-o", file.with_suffix(".generic")])
        job.record(["diff", mlir.with_suffix(".generic"), printed.with_suffix(".generic")])
        return before, after

    def trace(self, program: Program, job: Job, complete: bool = False) -> Trace:
        if job.options.mode == "passes":
            tool, flags = "iree-opt", [pipeline_flag(self.tools, job), *job.options.flags]
        else:
            tool, flags = "iree-compile", self._flags(program, job)
        mlir, result = self._stage(program, job), job.folder / "traced"
        command: list[str | Path] = [self.tools.tool(tool), mlir, *flags, "-o", result]
        return tracing.trace(self.tools, mlir, command, job, complete)

    def resumptions(
        self, ir: str, trace: Trace, retarget: bool
    ) -> dict[str, capabilities.Resumption]:
        return resuming.resumptions(ir, trace, retarget)

    def replay(self, snapshot: Snapshot, job: Job) -> str | None:
        return resuming.replay(self.tools, snapshot, job)

    def _bindings(self, job: Job) -> Bindings:
        return Bindings(self.tools.environment, BINDINGS, job.options.limits)

    def _flags(self, program: Program, job: Job) -> list[str]:
        flags = compile_flags(job.options, self.tools.knows, job.note)
        if program.format == "mlir" and excerpts.is_lone_executable(program.source):
            job.note("a lone hal.executable is compiled for the target that it names, and not run")
            flags.append("--compile-mode=hal-executable")
        return flags

    def _stage(self, program: Program, job: Job, name: str = "model.mlir") -> Path:
        if self.tools.toolchain.version:
            compiler, runtime, onnx, *_ = requirements(self.tools.toolchain)
            importer_needs = [onnx] if program.format == "onnx" else []
            job.record_install([compiler, runtime, *importer_needs])
        return frontend.stage(self.tools, program, job, name)

    def _run(
        self,
        tool: str,
        program: Program,
        arguments: list[str | Path],
        job: Job,
        unrecorded: Sequence[str] = (),
    ) -> None:
        """Run a compiler tool whose first argument is the staged program."""
        command = [self.tools.tool(tool), *arguments, *unrecorded]
        finished = job.execute(COMPILER, command, shown=[tool, *arguments])
        try:
            require_success(finished)
        except Failure as failure:
            self.tools.known_flags()  # a build that does not start has failed at nothing
            # What a release's own importer wrote, that release ought to parse.
            if failure.verdict == Verdict.COMPILE_ERROR and program.format == "mlir":
                frontend.require_known_syntax(self.tools, Path(arguments[0]), job)
            raise
