"""Reproduce and analyse bugs in ML compilers, live, on the releases that had them."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from kit.analysis.bisect import Bisection, bisect
    from kit.analysis.blame import Blame, blame
    from kit.analysis.check import check
    from kit.analysis.compile import Executable, compile
    from kit.analysis.outcome import Outcome
    from kit.analysis.reduce import reduce
    from kit.analysis.reduction import Reduction
    from kit.analysis.sweep import Sweep, sweep
    from kit.analysis.trace import diff, trace
    from kit.cases.case import Case, list_cases
    from kit.cases.verify import Verification, verify
    from kit.errors import Failure, KitError, Verdict
    from kit.hunts.finding import Finding
    from kit.hunts.hunt import Hunt
    from kit.hunts.search import hunt
    from kit.ir.diff import Diff
    from kit.ir.trace import Snapshot, Trace
    from kit.programs.program import Program
    from kit.reports.triage import Triage, triage
    from kit.views.atlas import atlas
    from kit.views.explorer import explore

__all__ = [
    "Bisection",
    "Blame",
    "Case",
    "Diff",
    "Executable",
    "Failure",
    "Finding",
    "Hunt",
    "KitError",
    "Outcome",
    "Program",
    "Reduction",
    "Snapshot",
    "Sweep",
    "Trace",
    "Triage",
    "Verdict",
    "Verification",
    "atlas",
    "bisect",
    "blame",
    "check",
    "compile",
    "diff",
    "explore",
    "hunt",
    "list_cases",
    "reduce",
    "sweep",
    "trace",
    "triage",
    "verify",
]

# Loaded on first use, so that `import kit` and `kit --help` stay quick.
_MODULES = {
    "analysis.bisect": ("Bisection", "bisect"),
    "analysis.blame": ("Blame", "blame"),
    "analysis.reduce": ("reduce",),
    "analysis.reduction": ("Reduction",),
    "analysis.check": ("check",),
    "analysis.compile": ("Executable", "compile"),
    "analysis.outcome": ("Outcome",),
    "analysis.sweep": ("Sweep", "sweep"),
    "analysis.trace": ("diff", "trace"),
    "cases.case": ("Case", "list_cases"),
    "cases.verify": ("Verification", "verify"),
    "errors": ("Failure", "KitError", "Verdict"),
    "hunts.finding": ("Finding",),
    "hunts.hunt": ("Hunt",),
    "hunts.search": ("hunt",),
    "ir.diff": ("Diff",),
    "ir.trace": ("Snapshot", "Trace"),
    "programs.program": ("Program",),
    "reports.triage": ("Triage", "triage"),
    "views.atlas": ("atlas",),
    "views.explorer": ("explore",),
}


def __getattr__(name: str) -> Any:
    for module, names in _MODULES.items():
        if name in names:
            return getattr(importlib.import_module(f"kit.{module}"), name)
    raise AttributeError(f"module 'kit' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
