"""Compile with XLA's dumps after every pass, and read them."""

import re
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from kit.compilers.xla.driver import Driver, Staged
from kit.core.errors import Failure, UnknownOption, Untested
from kit.execution.job import Job
from kit.formats.hlo import HLO
from kit.ir.trace import Edit, Trace, compress

_FILE = re.compile(r"(module_\d+)\..*?\.(\d{4,})\.(.+?)\.after_(.+?)\.before_(.+)\.txt")
_START, _END = "pipeline-start", "pipeline-end"
# `.*` would leave out the passes that claim to have changed nothing, and some of those do.
_EVERY_PASS = ("--xla_dump_hlo_as_text", "--xla_dump_hlo_pass_re=.+")
_WEIGHTS = "--xla_dump_large_constants"
# Where each op came from, and the tables of files and frames that this refers to.
_METADATA = re.compile(r', metadata=\{(?:[^{}"]|"(?:[^"\\]|\\.)*")*\}')
_SOURCE_TABLE = re.compile(
    r"^(?:FileNames|FunctionNames|FileLocations|StackFrames)\n(?:\d+ .*\n)*\n*", re.M
)


@dataclass(frozen=True)
class Dump:
    path: Path
    pipeline: str
    after: str
    before: str


@dataclass(frozen=True)
class Dumps:
    dumps: list[Dump]  # in order
    failure: Failure | None

    @property
    def pipelines(self) -> set[str]:
        return {dump.pipeline for dump in self.dumps}

    @property
    def passes(self) -> list[str]:
        """Each once, in order, with the one that was running at a failure, and no pipeline."""
        names = (name for dump in self.dumps for name in (dump.after, dump.before))
        others = {_START, _END, *self.pipelines}
        return [name for name in dict.fromkeys(names) if name not in others]

    def as_trace(self, toolchain: str, backend: str) -> Trace:
        edits, failure = list(self._edits()), self.failure
        if not failure:
            return Trace(toolchain, backend, edits, HLO)
        running = self.dumps[-1].before
        stopped_in = None if running == _END else running
        return Trace(toolchain, backend, edits, HLO, failure.verdict, failure.message, stopped_in)

    def _edits(self) -> Iterator[Edit]:
        last = None
        for dump in self.dumps:
            text = _SOURCE_TABLE.sub("", _METADATA.sub("", dump.path.read_text(errors="replace")))
            if (text := text.strip()) != last:
                # A change at a pipeline's start was made between pipelines, by no pass.
                name = f"before {dump.pipeline}" if dump.after == _START else dump.after
                yield Edit(name if last else "input", compress(text))
            last = text


def compile_with_dumps(
    driver: Driver, staged: Staged, flags: Sequence[str], job: Job, weights: bool = False
) -> Dumps:
    """Compile the program, and return the IR that XLA dumped.

    Raises `Failure` if the compilation ended before its first dump.
    """
    folder, failure = Path(tempfile.mkdtemp(dir=job.folder)), None
    dumping = [f"--xla_dump_to={folder}", *_EVERY_PASS, *([_WEIGHTS] if weights else [])]
    try:
        with job.off_the_record():
            driver.call(job, "compile_only", staged, [*flags, *dumping])
    except UnknownOption as refusal:
        if not weights or _WEIGHTS not in refusal.message:
            raise
        return compile_with_dumps(driver, staged, flags, job)
    except Untested:
        raise
    except Failure as stopped:
        failure = stopped
    matches = filter(None, (_FILE.fullmatch(path.name) for path in folder.iterdir()))
    found = sorted(matches, key=lambda match: (match[1], int(match[2])))
    # A pass may compile modules of its own, which get later numbers.
    dumps = [Dump(folder / m[0], m[3], m[4], m[5]) for m in found if m[1] == found[0][1]]
    if not dumps and failure:
        raise failure
    if not dumps:
        raise Untested("XLA wrote no dumps with these flags")
    return Dumps(dumps, failure)
