"""Find where in the model right inputs first give a wrong output."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from kit.analysis.bisect.good import Setup
from kit.analysis.reduce.narrowing import narrow, watch
from kit.analysis.reduce.saving import require_free, save_reproducer
from kit.analysis.reduce.slicing import Slicer
from kit.compilers.registry import open_compiler
from kit.core.errors import Failure, KitError
from kit.core.outcome import Outcome
from kit.core.program import Program
from kit.core.progress import Listener
from kit.execution.job import Job


@dataclass(frozen=True, repr=False)
class Location:
    nodes: tuple[str, ...]  # several if they are wrong only when compiled together
    program: Program  # those nodes alone, with their inputs and expected outputs
    hidden_by_watching: bool  # with every value made an output, the failure went away

    def save(self, path: str | os.PathLike[str], overwrite: bool = False) -> None:
        """Write the program, and beside it `input_N.npy` and `expected_N.npy`."""
        require_free(self.program, path, overwrite)
        save_reproducer(self.program, None, path)

    def to_json(self) -> dict[str, Any]:
        return {"nodes": self.nodes, "hidden_by_watching": self.hidden_by_watching}

    def __repr__(self) -> str:
        together = " together" if len(self.nodes) > 1 else ""
        listed = ", ".join(self.nodes[:8]) + (", …" if len(self.nodes) > 8 else "")
        hidden = " Watching every value hides the failure." if self.hidden_by_watching else ""
        return f"Right inputs give a wrong output in {listed}{together}.{hidden}"


def locate(
    program: Program, bad: Setup, failure: Outcome, witness: Setup | None, report: Listener
) -> Location | None:
    def fails(part: Program) -> bool:
        try:
            return bool(failure._recurs_in(bad.check(part)))
        except KitError:
            return False

    report("recording every value in the model")
    program = _as_dispatches(program, bad, failure, witness) or program
    slicer = Slicer.of(program, bad, failure, witness)
    if not slicer or not slicer.steps:
        return None
    shown, suspect = watch(slicer, bad, failure)

    def location(steps: Sequence[int], part: Program) -> Location:
        return Location(tuple(slicer.graph.nodes[step].label for step in steps), part, not shown)

    report("compiling parts of the model alone")
    if found := list(narrow(slicer, fails, suspect)):
        return location(*found[-1])
    whole = slicer.part(slicer.steps)
    return location(slicer.steps, whole) if whole and fails(whole) else None


def _as_dispatches(
    program: Program, bad: Setup, failure: Outcome, witness: Setup | None
) -> Program | None:
    """The program as a graph of the compiler's kernels, if it is still right at that stage."""
    if program.format == "onnx" or not witness:
        return None
    try:
        with Job(bad.config) as job:
            split = open_compiler(bad.toolchain).as_dispatches(program, job)
        if split and failure._recurs_in(bad.check(split)):
            return split if failure._recurs_in(witness.check(split)) is False else None
    except (Failure, KitError):
        pass
    return None
