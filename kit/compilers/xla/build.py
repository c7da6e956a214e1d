"""The compiler protocol for one jaxlib."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from kit.compilers import capabilities, python_tests
from kit.compilers.protocol import Build
from kit.compilers.xla import passes, tracing
from kit.compilers.xla.driver import Driver
from kit.compilers.xla.flags import flags_for, for_other_devices, with_passes_disabled
from kit.compilers.xla.runtime import XlaModule
from kit.compilers.xla.scripts import Compilation
from kit.core.judging.dataflow import Dataflow
from kit.core.options import Options
from kit.core.outcome import Outcome
from kit.core.program import Program
from kit.core.toolchain import Toolchain
from kit.core.values.arrays import Arrays
from kit.core.values.interface import Interface
from kit.execution.job import Job
from kit.formats import hlo
from kit.formats.mlir.graph import MlirGraph
from kit.formats.mlir.stablehlo import reference
from kit.ir.trace import Snapshot, Trace


class XlaBuild(
    Build,
    capabilities.Inspecting,
    capabilities.Editing,
    capabilities.Tracing,
    capabilities.LeavingOut,
    capabilities.Evaluating,
    capabilities.WritingTests,
):
    def __init__(self, toolchain: Toolchain) -> None:
        self._toolchain = toolchain
        self._driver = Driver(toolchain)

    def identity(self, options: Options) -> str:
        return self._driver.environment.identity

    def compile(self, program: Program, job: Job) -> XlaModule:
        flags, staged = flags_for(job.options), self._driver.stage(program, job)
        passes.require_known_passes(self._driver, staged, flags, job)
        if unused := for_other_devices(flags):
            job.note(f"the kit runs XLA on the CPU, and these are for others: {' '.join(unused)}")
        return XlaModule(self._driver, program, staged, flags, job)

    def tool_command(self, name: str) -> tuple[list[str | Path], Mapping[str, str]] | None:
        environment = self._driver.environment
        return ([environment.python], dict(environment.variables)) if name == "python" else None

    def interface(self, program: Program, job: Job) -> Interface:
        return self._driver.interface(program, job)

    def dataflow(
        self, program: Program, function: str, dynamic_size: int, job: Job
    ) -> list[Dataflow]:
        source = self._driver.as_mlir(program, job)
        return self._driver.bindings(job).dataflow(source, function, dynamic_size)

    def graph(self, program: Program, job: Job) -> MlirGraph:
        source, function = self._driver.as_mlir(program, job), self.interface(program, job).function
        return MlirGraph(self._driver.bindings(job), source, function)

    def in_editable_form(self, program: Program, job: Job) -> Program | None:
        is_portable = b"vhlo" in program.source or not program.handler.is_text(program.source)
        if program.format == "mlir" and not is_portable:
            return None
        source = self._driver.as_mlir(program, job)
        text = self._driver.bindings(job).call("print_module", source=source)
        return replace(program, format="mlir", source=text.encode())

    def trace(self, program: Program, job: Job, complete: bool = False) -> Trace:
        flags, staged = flags_for(job.options), self._driver.stage(program, job)
        passes.require_known_passes(self._driver, staged, flags, job)
        dumps = tracing.compile_with_dumps(self._driver, staged, flags, job, complete)
        return dumps.as_trace(str(self._toolchain), str(job.options.backend))

    def optional_passes(self, program: Program, job: Job) -> list[str]:
        staged = self._driver.stage(program, job)
        return passes.optional_passes(self._driver, staged, flags_for(job.options), job)

    def without_passes(self, options: Options, names: Sequence[str]) -> Options:
        return with_passes_disabled(options, names)

    def as_program(self, snapshot: Snapshot, job: Job) -> Program | None:
        return Program("hlo", snapshot.text.encode())

    def evaluate(
        self, program: Program, snapshot: Snapshot, interface: Interface, inputs: Arrays, job: Job
    ) -> Arrays:
        source, function, limits = snapshot.text.encode(), program.function, job.options.limits
        if snapshot.trace.language == hlo.HLO:
            source, function = hlo.as_stablehlo(source, limits), None
        return reference.interpret(source, function, inputs, limits)

    def end_to_end_test(
        self, program: Program, failure: Outcome, job: Job
    ) -> capabilities.RegressionTest | None:
        from kit.compilers.xla.regression_tests import write_test

        staged = self._driver.stage(program, job, failure.inputs or None)
        source = self._driver.bindings(job).call("print_module", source=staged.path.read_bytes())
        return write_test(source, failure, Compilation.of(staged.path, flags_for(job.options)))

    def run_test(self, test: capabilities.RegressionTest, job: Job) -> None:
        python_tests.run_test(self._driver.worker, test, job)
