"""Turn the events that a worker logged, up to its end, into a trace."""

import json
from pathlib import Path

from kit.core.errors import Failure, Verdict
from kit.execution.job import Job
from kit.ir.trace import Edit, Trace, compress


def read_trace(log: Path, toolchain: str, job: Job, failure: Failure | None) -> Trace:
    backend = str(job.options.backend)
    edits: list[Edit] = []
    running: list[str] = []
    with log.open() as lines:
        # A worker that was killed may have left half a line.
        for kind, name, text in (json.loads(line) for line in lines if line.endswith("\n")):
            if kind == "enter":
                running.append(name)
            elif kind == "leave":
                running.pop()
            else:
                edits.append(Edit(name, compress(text)))
    if not failure:
        return Trace(toolchain, backend, edits, "python", Verdict.COMPILED)
    stopped_in = running[-1] if running else None
    return Trace(toolchain, backend, edits, "python", failure.verdict, failure.message, stopped_in)
