"""Find where in the model right inputs first give a wrong output."""

from dataclasses import replace

from kit.analysis.blame.result import Location
from kit.analysis.check.bug import Bug
from kit.analysis.reduce.narrowing import Part, check_intermediates, narrow
from kit.analysis.reduce.slicing import Slicer
from kit.compilers.capabilities import Editing
from kit.compilers.registry import open_build
from kit.core.errors import Failure, KitError
from kit.core.program import Program
from kit.core.progress import Listener
from kit.core.setup import Setup
from kit.execution.job import Job


def locate(bug: Bug, good: Setup | None, report: Listener) -> Location | None:
    """The fewest nodes that have the bug when they are compiled alone."""

    def has_bug(part: Program) -> bool:
        return bug.probe(part).is_yes

    report("recording every value in the model")
    try:
        slicer = Slicer(_as_dispatches(bug, good) or bug, good)
    except Failure:
        return None
    if not slicer.steps:
        return None
    intermediates = check_intermediates(slicer, bug)

    report("compiling parts of the model alone")
    if parts := list(narrow(slicer, has_bug, intermediates.first_wrong_step)):
        smallest = parts[-1]
    elif (whole := slicer.part(slicer.steps)) and has_bug(whole):
        smallest = Part(slicer.steps, whole)
    else:
        return None
    labels = tuple(slicer.graph.nodes[step].label for step in smallest.steps)
    return Location(labels, smallest.program, hidden_by_watching=not intermediates.bug_shows)


def _as_dispatches(bug: Bug, good: Setup | None) -> Bug | None:
    """The program as a graph of the compiler's kernels, if it is still right at that stage."""
    build = open_build(bug.setup.toolchain)
    if not good or not isinstance(build, Editing):
        return None
    try:
        with Job(bug.setup.options) as job:
            split = build.as_dispatches(bug.program, job)
    except (Failure, KitError):
        return None
    if split and bug.probe(split).is_yes and bug.probe(split, good).is_no:
        return replace(bug, program=split)
    return None
