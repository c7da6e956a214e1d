"""The verb `compile`: make a program ready to run, and judge nothing."""

from typing import Any

from kit.analysis.check.check import as_ordinary
from kit.analysis.check.compile import Executable
from kit.analysis.check.parts import only_piece
from kit.analysis.request import as_requested
from kit.compilers.registry import configure, default_toolchain, select_one
from kit.core.errors import KitError
from kit.core.program import Program
from kit.core.progress import progress


def compile(
    program: Program, on: str | None = None, backend: str | None = None, **options: Any
) -> Executable:
    """Compile with one toolchain. Raises `Failure`, which has the verdict, if that fails."""
    program, backend, options = as_requested(program, backend, options)
    program = only_piece(program)
    setup = configure(select_one(on or default_toolchain(program)), backend, options)
    setup.options.require_no_metric("compile")
    if setup.options.mode == "round-trip":
        raise KitError("Mode 'round-trip' makes nothing to run. Use check() for it.")
    with progress(f"Compiling with {setup.toolchain}"):
        return Executable(*as_ordinary(program, setup))
