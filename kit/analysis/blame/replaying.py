"""Run one pass of a trace again, alone, on its own release or on another."""

from kit.compilers.capabilities import Isolating, PassRun, Resuming, require
from kit.compilers.registry import open_build
from kit.core.errors import Failure
from kit.core.setup import Setup
from kit.execution.job import Job
from kit.ir.trace import Snapshot, Trace


def isolated(what: Snapshot | Trace, setup: Setup) -> PassRun | None:
    """A snapshot's pass alone, or the one in which a trace stopped."""
    if not isinstance(build := open_build(setup.toolchain), Isolating):
        return None
    with Job(setup.options) as job:
        if isinstance(what, Trace):
            return build.isolate_failure(what, job)
        return build.isolate(what, job)


def run_alone(run: PassRun, setup: Setup) -> str | Failure:
    with Job(setup.options) as job:
        try:
            return _isolator(setup).run_alone(run, job)
        except Failure as failure:
            return failure


def replayed_on_both(snapshot: Snapshot, bad: Setup, good: Setup) -> tuple[str, str] | None:
    """The module after each of the two has run the snapshot's pass on the IR before it."""
    if isinstance(build := open_build(bad.toolchain), Isolating):
        if not (run := isolated(snapshot, bad)):
            return None
        results = (run_alone(run, setup) for setup in (bad, good))
        ours, theirs = (isinstance(r, str) and build.in_place(snapshot, r) for r in results)
    else:
        ours, theirs = (_replayed(snapshot, setup) for setup in (bad, good))
    return (ours, theirs) if ours and theirs else None


def _replayed(snapshot: Snapshot, setup: Setup) -> str | None:
    build = require(open_build(setup.toolchain), Resuming, setup.toolchain)
    with Job(setup.options) as job:
        try:
            return build.replay(snapshot, job)
        except Failure:
            return None


def _isolator(setup: Setup) -> Isolating:
    return require(open_build(setup.toolchain), Isolating, setup.toolchain)
