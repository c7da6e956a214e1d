"""The compiler protocol for one IREE build."""

from dataclasses import replace
from pathlib import Path

from kit.compilers.iree import emulated, excerpts, frontend, resuming, tracing
from kit.compilers.iree.build import locate
from kit.compilers.iree.diagnostics import require_success
from kit.compilers.iree.flags import compile_flags, demotion_breaks_interface
from kit.compilers.iree.graph import MlirGraph
from kit.compilers.iree.passes import pipeline_flag
from kit.compilers.iree.releases import BACKENDS, DEMOTE_F64, requirements
from kit.compilers.iree.runtime import IreeModule
from kit.compilers.iree.signatures import public_functions
from kit.compilers.protocol import Handover
from kit.core.errors import CannotRun, Failure, Untested, Verdict
from kit.core.options import Config
from kit.core.program import Program
from kit.core.toolchain import Toolchain
from kit.core.values.interface import Signature, choose_function
from kit.execution.job import Job
from kit.ir.trace import Snapshot, Trace

_GENERIC = ("--mlir-print-op-generic", "--mlir-print-local-scope")


class IreeCompiler:
    def __init__(self, toolchain: Toolchain) -> None:
        self.build = locate(toolchain)

    def identity(self, config: Config) -> str:
        return f"{self.build.stamp} {self.build.has_device(BACKENDS[config.backend].driver)}"

    def signature(self, program: Program, job: Job) -> Signature:
        # A build without iree-opt can still compile and run.
        reader = self.build if self.build.find("iree-opt") else locate(Toolchain("iree", "local"))
        mlir = frontend.stage(reader, program, job)
        generic = frontend.reprint(reader, mlir, job, [*_GENERIC, *frontend.ELIDE_WEIGHTS])
        if not (functions := public_functions(generic)):
            raise CannotRun("the module has no public function to run")
        return choose_function(functions, program.function)

    def compile(self, program: Program, job: Job) -> IreeModule:
        if program.format == "mlir":
            excerpts.require_whole(program.source)
        flags = self._flags(program, job)
        # In mode `passes` the job's folder already holds the program as it was before them.
        name = "after-passes.mlir" if job.config.mode == "passes" else "model.mlir"
        mlir, module = self._stage(program, job, name), job.folder / "model.vmfb"
        on_device = self.build.has_device(BACKENDS[job.config.backend].driver)
        unrecorded = [] if on_device else emulated.compile_flags(job)
        self._run("iree-compile", program, [mlir, *flags, "-o", module], job, unrecorded)
        if not demotion_breaks_interface(mlir.read_bytes(), flags):
            return IreeModule(self.build, job, module, flags)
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
        return IreeModule(self.build, job, module, flags)

    def run_passes(self, program: Program, job: Job) -> Program:
        mlir, result = self._stage(program, job), job.folder / "after-passes.mlir"
        pipeline = pipeline_flag(self.build, job)
        self._run("iree-opt", program, [mlir, pipeline, *job.config.flags, "-o", result], job)
        return replace(program, format="mlir", source=result.read_bytes())

    def round_trip(self, program: Program, job: Job) -> tuple[str, str] | None:
        mlir, printed = self._stage(program, job), job.folder / "round-trip.mlir"
        self._run("iree-opt", program, [mlir, *job.config.flags, "-o", printed], job)
        command: list[str | Path] = ["iree-opt", printed, "-o", job.folder / "parsed.mlir"]
        tool = self.build.tool("iree-opt")
        require_success(job.execute("the parser", [tool, *command[1:]], shown=command))
        generic = ["--mlir-print-op-generic"]
        before, after = (frontend.reprint(self.build, f, job, generic) for f in (mlir, printed))
        return None if before == after else (before, after)

    def trace(self, program: Program, job: Job, complete: bool = False) -> Trace:
        if job.config.mode == "passes":
            tool, flags = "iree-opt", [pipeline_flag(self.build, job), *job.config.flags]
        else:
            tool, flags = ("iree-compile", self._flags(program, job))
        mlir = self._stage(program, job)
        command: list[str | Path] = [
            self.build.tool(tool),
            mlir,
            *flags,
            "-o",
            job.folder / "traced",
        ]
        return tracing.trace(self.build, mlir, command, job, complete)

    def handovers(self, ir: str, trace: Trace, retarget: bool) -> dict[str, Handover]:
        return resuming.handovers(ir, trace, retarget)

    def replay(self, snapshot: Snapshot, job: Job) -> str | None:
        return resuming.replay(self.build, snapshot, job)

    def graph(self, program: Program, job: Job) -> MlirGraph:
        return MlirGraph(self.build, program.source, self.signature(program, job).function)

    def as_dispatches(self, program: Program, job: Job) -> Program | None:
        flags = compile_flags(job.config, self.build.knows, job.note)
        flags += [
            "--compile-to=flow",
            "--iree-native-bindings-support=false",
            "--mlir-print-local-scope",
        ]
        mlir, result = self._stage(program, job), job.folder / "flow.mlir"
        self._run("iree-compile", program, [mlir, *flags, "-o", result], job)
        return replace(program, source=resuming.without_targets(result.read_text()).encode())

    def _flags(self, program: Program, job: Job) -> list[str]:
        flags = compile_flags(job.config, self.build.knows, job.note)
        if program.format == "mlir" and excerpts.is_lone_executable(program.source):
            job.note("a lone hal.executable is compiled for the target that it names, and not run")
            flags.append("--compile-mode=hal-executable")
        return flags

    def _stage(self, program: Program, job: Job, name: str = "model.mlir") -> Path:
        if self.build.toolchain.version:
            compiler, runtime, onnx, *_ = requirements(self.build.toolchain)
            job.record(["pip", "install", compiler, runtime, *[onnx][: program.format == "onnx"]])
        return frontend.stage(self.build, program, job, name)

    def _run(
        self,
        tool: str,
        program: Program,
        arguments: list[str | Path],
        job: Job,
        unrecorded: list[str] | None = None,
    ) -> None:
        """Run a compiler tool whose first argument is the staged program."""
        command = [self.build.tool(tool), *arguments, *(unrecorded or ())]
        finished = job.execute("the compiler", command, shown=[tool, *arguments])
        try:
            require_success(finished)
        except Failure as failure:
            self.build.require_starts()
            # What a release's own importer wrote, that release ought to parse.
            if failure.verdict == Verdict.COMPILE_ERROR and program.format == "mlir":
                frontend.require_known_syntax(self.build, Path(arguments[0]), job)
            raise
