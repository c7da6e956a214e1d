"""Let a build finish IR from the middle of a compilation, and ask whether the bug shows."""

from dataclasses import replace

from rapidfuzz.distance import Indel

from kit.analysis.check.bug import Bug
from kit.analysis.check.reference import pinned
from kit.compilers.capabilities import Resuming, Resumption, Tracing, require
from kit.compilers.registry import open_build
from kit.core.errors import Failure, KitError
from kit.core.predicate import Answer
from kit.core.setup import Setup
from kit.ir.trace import Snapshot, Trace

# IR that was never meant to be resumed can hang a compiler, so a probe gets less time than a check.
LEAST_PROBE_SECONDS = 30
PROBE_SECONDS_PER_CHECK_SECOND = 5


class Finisher:
    def __init__(self, bug: Bug, setup: Setup) -> None:
        self.setup = setup
        self._bug = with_values_written_in(bug)
        self._build = require(open_build(setup.toolchain), Resuming, setup.toolchain)

    def text_of(self, snapshot: Snapshot) -> str:
        return self._build.resumable_text(snapshot)

    def resumptions(self, ir: str, trace: Trace) -> dict[str, Resumption]:
        retarget = self.setup.backend != self._bug.setup.backend
        return self._build.resumptions(ir, trace, retarget)

    def finish(self, resumption: Resumption | None) -> Answer:
        if resumption is None:
            return Answer.UNKNOWN
        options, outcome = self.setup.options, self._bug.outcome
        # In whole steps, so that the same probe has the same key in the cache.
        steps = round(PROBE_SECONDS_PER_CHECK_SECOND * outcome.seconds / LEAST_PROBE_SECONDS)
        timeout = min(options.timeout, float(LEAST_PROBE_SECONDS * (1 + steps)))
        setup = self.setup.with_options(flags=(*options.flags, *resumption.flags), timeout=timeout)
        program = replace(
            self._bug.program, format=resumption.format, source=resumption.ir.encode()
        )
        return self._bug.probe(program, setup, briefly=True).answer


def kernels_of(trace: Trace, setup: Setup) -> dict[range, str]:
    """The name of each kernel, by the positions of the passes that worked on it alone."""
    tracer = require(open_build(setup.toolchain), Tracing, setup.toolchain)
    return {kernel.positions: kernel.name for kernel in tracer.kernels(trace)}


def counterparts(trace: Trace, setup: Setup, other: Trace, other_setup: Setup) -> dict[int, int]:
    """Which of the other trace's snapshots stands where each of this one's does."""
    if not other:
        return {}
    matching = {}
    steps = _steps(trace, setup), _steps(other, other_setup)
    for tag, i1, i2, j1, j2 in Indel.opcodes(*steps).as_list():
        for offset in range(i2 - i1):
            # A pass that only one runs leaves the IR at the stage of the last one that both ran.
            matching[i1 + offset] = j1 + offset if tag == "equal" else max(0, j2 - 1)
    return matching


def _steps(trace: Trace, setup: Setup) -> list[str]:
    kernels = kernels_of(trace, setup).items()
    owners = {position: name for positions, name in kernels for position in positions}
    return [f"{snapshot.name} {owners.get(snapshot.index, '')}" for snapshot in trace]


def with_values_written_in(bug: Bug) -> Bug:
    try:
        return replace(bug, program=pinned(bug.program, bug.setup, bug.outcome))
    except (Failure, KitError):  # a failure to compile can be followed without them
        return bug
