"""Control experiments: if a trivial program fails in the same way, the user's is not at fault."""

import functools
from collections.abc import Sequence
from pathlib import Path

from kit.compilers.iree.diagnostics import require_success
from kit.compilers.iree.tools import Tools
from kit.core.errors import Failure, UnknownOption, Untested, Verdict
from kit.core.options import Options
from kit.execution.fingerprints import files_read_by, fingerprint
from kit.execution.job import COMPILER, RUNTIME, Job

_TRIVIAL = """
func.func @main(%x: tensor<4xi32>) -> tensor<4xi32> {
  %y = arith.addi %x, %x : tensor<4xi32>
  return %y : tensor<4xi32>
}
"""


_working_flags: set[tuple[Tools, tuple[str, ...]]] = set()


def note_success(tools: Tools, flags: Sequence[str]) -> None:
    """Flags with which anything has compiled need no control."""
    _working_flags.add((tools, tuple(flags)))


def require_usable_flags(
    tools: Tools, flags: Sequence[str], failure: Failure, options: Options
) -> None:
    """Raise `UnknownOption` if it is the flags that fail, as with a misspelt value."""
    is_the_users = bool(options.flags or options.target)
    # IR from the middle of the pipeline takes flags that a fresh program cannot.
    resumes = any(flag.startswith(("--compile-from", "--compile-mode")) for flag in flags)
    if failure.verdict in (Verdict.COMPILE_ERROR, Verdict.CRASH) and is_the_users and not resumes:
        files = files_read_by(flags)
        if not files and (tools, tuple(flags)) in _working_flags:
            return
        control = _trivial_failure(tools, tuple(flags), options.limits, fingerprint(files))
        if control == (failure.verdict, failure.signature):
            # With a file, the fault may be in its content and not in the spelling of a flag.
            refusal = Untested if files else UnknownOption
            raise refusal(
                f"with these options this release compiles not even a trivial program: {failure}"
            ) from failure


def device_works(
    tools: Tools, flags: Sequence[str], devices: Sequence[str], limits: Options
) -> bool:
    """Whether a trivial program, compiled with these flags, runs on this machine's device."""
    with Job(limits) as job:
        try:
            module = _compile_trivial(tools, flags, job)
        except Failure:
            return True  # this says nothing against the device
        call = [*devices, f"--module={module}", "--function=main", "--input=4xi32=1"]
        return job.execute(RUNTIME, [tools.tool("iree-run-module"), *call]).ok


@functools.lru_cache(maxsize=256)
def _trivial_failure(
    tools: Tools, flags: tuple[str, ...], limits: Options, files: str
) -> tuple[Verdict, str | None] | None:
    """Return how a trivial program fails with these flags, if it does.

    `files` is there for the cache: it changes with the files that the flags name.
    """
    with Job(limits) as job:
        try:
            _compile_trivial(tools, flags, job)
        except Untested:
            return None
        except Failure as failure:
            return failure.verdict, failure.signature
    return None


def _compile_trivial(tools: Tools, flags: Sequence[str], job: Job) -> Path:
    source, module = job.folder / "trivial.mlir", job.folder / "trivial.vmfb"
    source.write_text(_TRIVIAL)
    # The user's dumps are of their own program, and stay so.
    quiet = [flag for flag in flags if "dump" not in flag.partition("=")[0]]
    require_success(
        job.execute(COMPILER, [tools.tool("iree-compile"), source, *quiet, "-o", module])
    )
    return module
