"""Get a program into MLIR with a release's own importer, and read it with its own parser."""

import re
import signal
from collections.abc import Sequence
from pathlib import Path

from kit.compilers.iree.build import Build
from kit.compilers.iree.diagnostics import first_error, require_success, without_names
from kit.core.errors import Failure, Unrecognised, Untested, Verdict
from kit.core.program import Program
from kit.execution.job import Job

ELIDE_WEIGHTS = (
    "--mlir-elide-elementsattrs-if-larger=16",
    "--mlir-elide-resource-strings-if-larger=64",
)


def stage(build: Build, program: Program, job: Job, name: str = "model.mlir") -> Path:
    """Write the program into the job's folder as MLIR."""
    mlir = job.folder / name
    if program.format == "mlir":
        mlir.write_bytes(program.source)
        return mlir
    model = job.folder / "model.onnx"
    model.write_bytes(program.source)
    if build.borrows_importer:
        job.note("this build has no Python bindings, so iree@local imported the ONNX model")
    finished = job.execute(
        "the importer",
        [build.python, "-P", "-m", "iree.compiler.tools.import_onnx", model, "-o", mlir],
        shown=["iree-import-onnx", model, "-o", mlir],
        environment={
            **build.python_environment,
            "PYTHONDONTWRITEBYTECODE": "",
            "OPENBLAS_NUM_THREADS": "1",  # numpy's idle threads would spin for nothing
        },
    )
    if finished.status < 0:
        died = signal.Signals(-finished.status).name
        raise Failure(Verdict.CRASH, f"the ONNX importer died of {died}", f"{died} in the importer")
    if not finished.ok:
        raised = re.findall(r"^[\w.]*(?:Error|Exception)\b.*", finished.stderr, re.M)
        message = (raised[-1] if raised else first_error(finished.stderr))[:500]
        if message.startswith(("ModuleNotFoundError", "ImportError")):
            raise Untested(f"the ONNX importer of {build.toolchain} does not start: {message}")
        raise Failure(Verdict.COMPILE_ERROR, message, without_names(message))
    return mlir


def reprint(build: Build, mlir: Path, job: Job, flags: Sequence[str]) -> str:
    """The module as this release prints it."""
    printed = job.folder / "printed.mlir"
    finished = job.execute("iree-opt", [build.tool("iree-opt"), mlir, *flags, "-o", printed])
    if not finished.ok:
        require_known_syntax(build, mlir, job)
    require_success(finished)
    return printed.read_text(errors="replace")


def require_known_syntax(build: Build, mlir: Path, job: Job) -> None:
    """A release that cannot parse a program says nothing about it; its verifier's refusal does."""
    if tool := build.find("iree-opt"):
        quiet = ["--mlir-print-op-generic", "--mlir-print-skip-regions"]
        finished = job.execute("iree-opt", [tool, mlir, *quiet])
        error = first_error(finished.stderr)
        # A verifier's complaint starts with the op's name; the parser's does not.
        if (
            finished.status == 1
            and "error: " in finished.stderr
            and not re.match(r"'[\w.]+' op ", error)
        ):
            line = re.search(r":(\d+):\d+: error", finished.stderr)
            where = f" (line {line[1]})" if line else ""
            raise Unrecognised(f"this release cannot parse the program{where}: {error}")
