"""Find the first wrong snapshot by running the IR in an interpreter, with no good compiler.

An interpreter can be wrong too. So a snapshot counts as wrong only if it gives the very result
that the compiled program gave, or does what has no meaning. Any third result is no answer.
"""

from dataclasses import replace

import numpy as np

from kit.analysis.blame.edges import SnapshotSearch
from kit.analysis.check.bug import Bug
from kit.analysis.check.preparing import Call, call_on
from kit.analysis.check.reference import judging_format
from kit.compilers.capabilities import Evaluating
from kit.compilers.registry import open_build
from kit.core.errors import Failure, KitError, Untested, Verdict
from kit.core.judging.bounds import stated_bounds
from kit.core.judging.compare import judge_within
from kit.core.judging.reference import Reference
from kit.core.predicate import Answer
from kit.core.progress import Listener
from kit.core.values.arrays import Arrays, is_inexact
from kit.execution.job import Job
from kit.ir.trace import Edit, Snapshot, Trace

# For telling two results apart, where the check has worked out no bounds.
RELATIVE_TOLERANCE, ABSOLUTE_TOLERANCE = 1e-2, 1e-4


class Interpreter:
    def __init__(
        self, bug: Bug, trace: Trace, build: Evaluating, call: Call, report: Listener
    ) -> None:
        self._bug, self._trace, self._report = bug, trace, report
        self._build, self._call = build, call
        self.search = SnapshotSearch(trace, self._has_bug)

    @classmethod
    def of(cls, bug: Bug, trace: Trace, report: Listener) -> "Interpreter | None":
        """Return the bug's interpreter, if there is one and a right result to compare with."""
        build = open_build(bug.setup.toolchain)
        if not isinstance(build, Evaluating) or not bug.outcome.expected:
            return None
        try:
            return cls(bug, trace, build, call_on(bug.program, bug.setup), report)
        except (Failure, KitError):
            return None

    def reference_confirms(self) -> bool:
        """Whether the format's own evaluator gives the expected values, which may be the user's."""
        program, failure = self._bug.program, self._bug.outcome
        limits = self._bug.setup.options.limits
        handler = judging_format(program, self._bug.setup)
        found = handler.reference(program.source, self._call.inputs, limits, False)
        return isinstance(found, Reference) and agree(
            found.outputs, failure.expected, failure.bounds
        )

    def test(self, ir: str) -> Answer:
        """Answer whether a module that is not in the trace has the bug."""
        return self._has_bug(replace(self._trace, edits=[Edit.of("rewrites", ir)])[0])[0]

    def _has_bug(self, snapshot: Snapshot) -> tuple[Answer, str]:
        self._report(f"interpreting the IR after {snapshot.name}")
        bug, call = self._bug, self._call
        failure = bug.outcome
        try:
            with Job(bug.setup.options) as job:
                outputs = self._build.evaluate(
                    bug.program, snapshot, call.interface, call.inputs, job
                )
        except Failure as stopped:
            if isinstance(stopped, Untested) or stopped.verdict != Verdict.RUNTIME_ERROR:
                return Answer.UNKNOWN, f"it cannot be interpreted: {stopped}"
            return Answer.YES, f"the interpreter stops: {stopped}"
        if agree(outputs, failure.expected, failure.bounds):
            return Answer.NO, "interpreted"
        if failure.outputs and agree(outputs, failure.outputs):
            return Answer.YES, "it gives the same wrong result as the compiled program"
        return Answer.UNKNOWN, "interpreted, it gives neither the right result nor the compiler's"


def agree(outputs: Arrays, expected: Arrays, bounds: Arrays = ()) -> bool:
    if [each.shape for each in outputs] != [each.shape for each in expected]:
        return False
    loose = tuple(
        stated_bounds(each, RELATIVE_TOLERANCE, ABSOLUTE_TOLERANCE)
        if is_inexact(each.dtype)
        else stated_bounds(each, 0, 0)
        for each in expected
    )
    with np.errstate(all="ignore"):
        return judge_within(outputs, expected, bounds or loose).verdict == Verdict.OK
