"""Turn the events that a worker logged, up to its end, into a trace."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from kit.core.errors import Failure, Verdict
from kit.core.program import Program
from kit.execution.job import Job
from kit.formats.relax import TVMSCRIPT
from kit.ir.trace import Edit, Trace, compress

_SEQUENCE = "sequential"  # the name of every list of passes that was given none


@dataclass(frozen=True)
class Position:
    """Where in a compilation a snapshot was taken."""

    call: int | None  # which of the script's calls of a pass was running; None for the build
    done: list[str]  # the passes of that call which had finished
    is_one_pass: bool = False  # whether the last of those alone made it of the snapshot before


@dataclass(frozen=True)
class History:
    """What resuming needs to know besides the snapshots. A trace keeps it as its trailer."""

    script: str  # empty unless the script applies passes
    positions: list[Position]

    @classmethod
    def of(cls, trace: Trace) -> "History":
        stored = json.loads(trace.trailer)
        return cls(stored["script"], [Position(**each) for each in stored["positions"]])


@dataclass
class _Run:
    """One call of a pass or a pipeline, with the snapshots of the runs that led to it."""

    call: int | None
    edits: list[Edit]
    positions: list[Position]
    done: list[str] = field(default_factory=list)
    # For each running pass: its name, and how many passes and snapshots came before it.
    running: list[tuple[str, int, int]] = field(default_factory=list)

    def add(self, kind: str, name: str, text: str) -> None:
        if kind == "enter":
            self.running.append((name, len(self.done), len(self.edits)))
        elif kind == "leave":
            start = self.running.pop()[1]
            if name != _SEQUENCE:
                self.done[start:] = [name]
        else:
            self.positions.append(self._position(name))
            self.edits.append(Edit(name, compress(text)))

    def _position(self, name: str) -> Position:
        if not self.running:
            return Position(self.call, [])
        innermost, start, edits_before = self.running[-1]
        if name != innermost:  # it is the module as that pass was given it
            self.running[-1] = innermost, start, edits_before + 1
            return Position(self.call, self.done[:start])
        return Position(self.call, [*self.done[:start], name], edits_before == len(self.edits))


def has_snapshots(log: Path) -> bool:
    return log.exists() and any(kind == "snapshot" for kind, _, _ in _events(log))


def read_trace(
    log: Path, program: Program, toolchain: str, job: Job, failure: Failure | None
) -> Trace:
    runs: dict[int | None, _Run] = {}
    run = _Run(None, [], [])
    for kind, name, detail in _events(log):
        if kind == "run":
            parent = _Run(None, [], []) if detail is None else runs[detail]
            run = runs[name] = _Run(name, [*parent.edits], [*parent.positions])
        else:
            run.add(kind, name, detail)
    positions = run.positions
    if job.options.passes:  # the build that finishes named passes runs all of its own
        positions = [Position(None, []) if each.call is None else each for each in positions]
    has_own_passes = any(position.call is not None for position in positions)
    history = History(program.source.decode() if has_own_passes else "", positions)
    return Trace(
        toolchain,
        str(job.options.backend),
        run.edits,
        TVMSCRIPT,
        failure.verdict if failure else Verdict.COMPILED,
        failure.message if failure else "",
        run.running[-1][0] if failure and run.running else None,
        json.dumps(asdict(history)),
    )


def _events(log: Path) -> list[Any]:
    with log.open() as lines:
        # A worker that was killed may have left half a line.
        return [json.loads(line) for line in lines if line.endswith("\n")]
