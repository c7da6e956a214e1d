"""Which view shows which result."""

from collections.abc import Callable
from typing import Any

import kit
from kit.views import cases, diffs, hunts, outcomes, programs, searches, sweeps, traces

_VIEWS: dict[type, Callable[[Any], str]] = {
    kit.Bisection: searches.bisection_view,
    kit.Blame: searches.blame_view,
    kit.Reduction: searches.reduction_view,
    kit.Triage: searches.triage_view,
    kit.Case: cases.case_view,
    kit.Diff: diffs.side_by_side,
    kit.Executable: programs.executable_view,
    kit.Finding: hunts.finding_view,
    kit.Hunt: hunts.hunt_view,
    kit.Outcome: outcomes.outcome_view,
    kit.Program: programs.program_view,
    kit.Snapshot: traces.snapshot_view,
    kit.Sweep: sweeps.grid,
    kit.Trace: traces.trace_view,
    kit.Verification: cases.verification_view,
}


def render(result: object) -> str:
    return next(view for kind, view in _VIEWS.items() if isinstance(result, kind))(result)
