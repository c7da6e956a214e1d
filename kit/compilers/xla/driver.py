"""Hand programs and requests to one jaxlib's workers: its compiler, and its MLIR bindings."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from kit.compilers.xla import diagnostics
from kit.compilers.xla.releases import requirements
from kit.compilers.xla.scripts import Compilation
from kit.core.errors import CannotRun, Failure, Unsupported, Untested
from kit.core.program import Program
from kit.core.toolchain import Toolchain
from kit.core.values.arrays import Arrays
from kit.core.values.generate import generate_inputs
from kit.core.values.interface import Interface
from kit.execution.environments import environment_for
from kit.execution.job import COMPILER, Job
from kit.execution.workers import Worker
from kit.formats.hlo.optimised import as_input, is_optimised
from kit.formats.mlir.bindings import Bindings
from kit.formats.mlir.stablehlo.jaxlib import BINDINGS

DERIVED = "derived.mlir"
_PYTHON_CALLBACK = re.compile(rb"xla_(?:ffi_)?(?:partitioned_)?python_\w+_callback")
# An outcome must depend on the request alone.
_VARIABLES = (("XLA_FLAGS", ""), ("JAX_PLATFORMS", "cpu"))


@dataclass(frozen=True)
class Staged:
    """Names a file that XLA takes as it is: one with a `main` whose shapes are static."""

    path: Path
    shapes: list[tuple[int, ...]] | None  # of the inputs, if it was made for those alone


class Driver:
    def __init__(self, toolchain: Toolchain) -> None:
        self._toolchain = toolchain
        needed = requirements(toolchain) if toolchain.packaged_version else ()
        self.environment = environment_for(toolchain, needed, "jaxlib")
        isolated = replace(self.environment, variables=self.environment.variables + _VARIABLES)
        self.worker = Worker(isolated, Path(__file__).with_name("worker"), diagnostics.explain)

    def call(
        self,
        job: Job,
        function: str,
        staged: Staged,
        flags: Sequence[str],
        stage: str = COMPILER,
        **arguments: Any,
    ) -> Any:
        request = {"compilation": vars(Compilation.of(staged.path, flags)), **arguments}
        earlier, job.log = job.log, ""
        try:
            result = self.worker.call(job, function, stage=stage, **request)
            diagnostics.require_flags_in_effect(job.log)
            return result
        except Untested:
            raise
        except Failure as failure:
            raise diagnostics.understood(failure, job.log) from None
        finally:
            printed, job.log = job.log, earlier
            job.add_to_log(printed)

    def bindings(self, job: Job) -> Bindings:
        return Bindings(self.environment, BINDINGS, job.options.limits)

    def as_mlir(self, program: Program, job: Job) -> bytes:
        if program.format != "hlo":
            return program.source
        text: str = self.bindings(job).call("from_hlo", text=as_input(program.source.decode()))
        return text.encode()

    def interface(self, program: Program, job: Job) -> Interface:
        function = None if program.format == "hlo" else program.function
        return self.bindings(job).interface(self.as_mlir(program, job), function)

    def stage(self, program: Program, job: Job, inputs: Arrays | None = None) -> Staged:
        """Write the program into the job's folder. Dynamic sizes become those of the inputs."""
        if self._toolchain.version:
            job.record_install(requirements(self._toolchain))
        if _PYTHON_CALLBACK.search(program.source):
            raise Unsupported("the program calls back into the Python process that made it")
        source = self.as_mlir(program, job)
        function = None if program.format == "hlo" else program.function
        try:
            interface = self.bindings(job).interface(source, function)
        except CannotRun as failure:
            raise Unsupported(f"XLA compiles one function, and {failure}") from failure

        shapes = None
        if any(isinstance(size, str) for each in interface.inputs for size in each.shape or ()):
            shapes = [each.shape for each in inputs or _inputs_of(program, interface)]
        entry = {"name": interface.function, "shapes": shapes or []}
        if changed := self.bindings(job).call("as_main", source=source, **entry):
            source = changed.encode()
        path = job.folder / program.filename
        if source != program.source or program.label:
            path, job.attachments[DERIVED] = job.folder / DERIVED, source
            job.note(
                f"{DERIVED} in the commands is {_what_was_derived(program, interface, shapes)}"
            )
        path.write_bytes(source)
        return Staged(path, shapes)


def _inputs_of(program: Program, interface: Interface) -> Arrays:
    if program.inputs is None:
        return generate_inputs(interface, program.seed)
    return interface.fit_inputs(program.inputs)


def _what_was_derived(program: Program, interface: Interface, shapes: object) -> str:
    if program.format == "hlo" and is_optimised(program.text):
        return (
            "the HLO as StableHLO, without its layouts and fusions, since jaxlib compiles only "
            "from the start; a bug that needs them may not show"
        )
    if program.format == "hlo":
        return "the HLO as StableHLO, which is all that jaxlib compiles; XLA lays it out afresh"
    if shapes:
        return "the program with the sizes of these inputs, since XLA needs static shapes"
    if interface.function != "main":
        return f"the program with @{interface.function} as @main, where XLA starts"
    return "the kit's form of the program"
