"""List the patterns that one pass tries, and stop it after some of them."""

import contextlib
import os
import re
import threading
import tty
from collections.abc import Iterator

from kit.compilers.capabilities import Attempt, PassRun
from kit.compilers.iree.diagnostics import require_success
from kit.compilers.iree.frontend import ELIDE_WEIGHTS
from kit.compilers.iree.isolating import run_opt
from kit.compilers.iree.tools import Tools
from kit.execution.job import Job

_ATTEMPT = re.compile(r"Action `apply-pattern pattern: (.*)")
# A class's name can hold brackets too, but never a space before one that is followed by an op.
_NAME_AND_OP = re.compile(r'(.*?) ?\(((?:%|"?[a-z_]\w*\.\w|return\b|module\b).*?)(?:\)`)?$')
_NAMESPACE = re.compile(r"(?:\(anonymous namespace\)|\{anonymous\}|\w+)::")
_LAST_EVENT = re.compile(r"\] (begins|completed) .*?`apply-pattern")


def attempts(tools: Tools, run: PassRun, job: Job) -> list[Attempt]:
    log = job.folder / "actions.log"
    finished, _ = run_opt(tools, run, job, f"--log-actions-to={log}", *ELIDE_WEIGHTS)
    if finished.status >= 0:
        return _read(log.read_text(errors="replace") if log.exists() else "")
    # A crash loses what is buffered, and only a terminal is written to with no buffer.
    with _terminal() as (device, written):
        run_opt(tools, run, job, f"--log-actions-to={device}", *ELIDE_WEIGHTS)
    text = written.decode(errors="replace")
    found = _read(text)
    if found and _LAST_EVENT.findall(text)[-1] == "begins":
        found[-1] = Attempt(found[-1].pattern, found[-1].op, crashed=True)
    return found


def after_attempts(tools: Tools, run: PassRun, count: int, job: Job, verify: bool) -> str:
    flags = [f"--mlir-debug-counter=apply-pattern-skip=0,apply-pattern-count={count}"]
    if not verify:
        flags += ["--verify-each=false", "--mlir-print-op-generic"]
    finished, printed = run_opt(tools, run, job, *flags)
    require_success(finished)
    return printed


def _read(log: str) -> list[Attempt]:
    found = []
    for line in _ATTEMPT.findall(log):
        parts = _NAME_AND_OP.match(line.rstrip())
        name, op = parts.groups() if parts else (line.partition(" (")[0], "")
        found.append(Attempt(_NAMESPACE.sub("", name).strip(), op))
    return found


@contextlib.contextmanager
def _terminal() -> Iterator[tuple[str, bytearray]]:
    """A device's path, and what has been written to it once the block ends."""
    reader, device = os.openpty()
    tty.setraw(device)
    written = bytearray()

    def drain() -> None:
        with contextlib.suppress(OSError):  # how a terminal says that it was closed
            while chunk := os.read(reader, 65536):
                written.extend(chunk)

    thread = threading.Thread(target=drain, daemon=True)
    thread.start()
    try:
        yield os.ttyname(device), written
    finally:
        os.close(device)
        thread.join()
        os.close(reader)
