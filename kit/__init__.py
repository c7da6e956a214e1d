"""Reproduce and analyse bugs in ML compilers, live, on the releases that had them."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from kit.analysis.check import check
    from kit.analysis.compile import Executable, compile
    from kit.analysis.outcome import Outcome
    from kit.analysis.sweep import Sweep, sweep
    from kit.analysis.trace import diff, trace
    from kit.cases.case import Case, list_cases
    from kit.cases.verify import Verification, verify
    from kit.errors import Failure, KitError, Verdict
    from kit.ir.diff import Diff
    from kit.ir.trace import Snapshot, Trace
    from kit.programs.program import Program
    from kit.views.explorer import explore

__all__ = [
    "Case",
    "Diff",
    "Executable",
    "Failure",
    "KitError",
    "Outcome",
    "Program",
    "Snapshot",
    "Sweep",
    "Trace",
    "Verdict",
    "Verification",
    "check",
    "compile",
    "diff",
    "explore",
    "list_cases",
    "sweep",
    "trace",
    "verify",
]

# Loaded on first use, so that `import kit` and `kit --help` stay quick.
_MODULES = {
    "analysis.check": ("check",),
    "analysis.compile": ("Executable", "compile"),
    "analysis.outcome": ("Outcome",),
    "analysis.sweep": ("Sweep", "sweep"),
    "analysis.trace": ("diff", "trace"),
    "cases.case": ("Case", "list_cases"),
    "cases.verify": ("Verification", "verify"),
    "errors": ("Failure", "KitError", "Verdict"),
    "ir.diff": ("Diff",),
    "ir.trace": ("Snapshot", "Trace"),
    "programs.program": ("Program",),
    "views.explorer": ("explore",),
}


def __getattr__(name: str) -> Any:
    for module, names in _MODULES.items():
        if name in names:
            return getattr(importlib.import_module(f"kit.{module}"), name)
    raise AttributeError(f"module 'kit' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
