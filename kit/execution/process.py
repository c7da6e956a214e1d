"""Run a command in its own process group, under limits, and leave nothing of it running."""

import contextlib
import functools
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import CancelledError
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Literal

import psutil

from kit.core.limits import LOG_BYTES

POLL_SECONDS = 0.1
KEPT_OUTPUT = 2 * 1024**2

# Only the main thread gets Ctrl-C; worker threads learn of it through these events.
cancellation: ContextVar[tuple[threading.Event, ...]] = ContextVar("cancellation", default=())
Limit = Literal["time", "memory", "output"]


@dataclass(frozen=True)
class Finished:
    status: int  # negative for a signal
    stdout: str
    stderr: str
    exceeded: Limit | None = None

    @property
    def ok(self) -> bool:
        return self.status == 0 and not self.exceeded


def run_process(
    command: Sequence[str | Path],
    *,
    seconds: float,
    memory: int | None = None,
    environment: Mapping[str, str] | None = None,
    cwd: Path | None = None,
    watch: Callable[[str], Limit | None] | None = None,
) -> Finished:
    """`environment` adds to this process's. `watch` is polled with the latest line of stderr."""
    with tempfile.TemporaryFile() as stdout, tempfile.TemporaryFile() as stderr:
        process = subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=stdout,
            stderr=stderr,
            cwd=cwd,
            env={**os.environ, **(environment or {})},
            start_new_session=True,
        )
        deadline = time.monotonic() + seconds
        exceeded: Limit | None = None
        try:
            _tell_watchdog(f"+{process.pid}\n")
            # Popen.wait with a timeout polls, which would add its delay to every short command.
            waiter = threading.Thread(target=process.wait, daemon=True)
            waiter.start()
            while not exceeded:
                waiter.join(min(POLL_SECONDS, max(0, deadline - time.monotonic())))
                if any(event.is_set() for event in cancellation.get()):
                    raise CancelledError
                if process.returncode is not None:
                    break
                if time.monotonic() >= deadline:
                    exceeded = "time"
                elif memory and _resident_bytes(process.pid) > memory:
                    exceeded = "memory"
                elif _size(stdout) + _size(stderr) > LOG_BYTES:
                    exceeded = "output"
                elif watch:
                    exceeded = watch(_last_line(stderr))
        finally:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
            _tell_watchdog(f"-{process.pid}\n")
        return Finished(process.returncode, _ends(stdout), _ends(stderr), exceeded)


@functools.cache
def _watchdog() -> subprocess.Popen[bytes]:
    return subprocess.Popen(
        [sys.executable, "-I", "-S", Path(__file__).with_name("watchdog.py")],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        bufsize=0,
        start_new_session=True,
    )


_watchdog_lock = threading.Lock()


def _tell_watchdog(line: str) -> None:
    with _watchdog_lock:
        pipe = _watchdog().stdin
        assert pipe
        try:
            pipe.write(line.encode())
        except BrokenPipeError:
            _watchdog.cache_clear()


def _resident_bytes(pid: int) -> int:
    try:
        leader = psutil.Process(pid)
        return sum(member.memory_info().rss for member in (leader, *leader.children(True)))
    except psutil.Error:  # one of them has just ended; the next poll will tell
        return 0


def _size(file: IO[bytes]) -> int:
    return os.fstat(file.fileno()).st_size


def _last_line(file: IO[bytes]) -> str:
    tail = os.pread(file.fileno(), 1024, max(0, _size(file) - 1024))
    return tail.decode(errors="replace").strip().rpartition("\n")[2].strip()


def _ends(file: IO[bytes]) -> str:
    """The whole output, or its start and end if it is very long."""
    size, half = _size(file), KEPT_OUTPUT // 2
    if size <= KEPT_OUTPUT:
        data = os.pread(file.fileno(), size, 0)
    else:
        gap = b"\n[%d bytes left out]\n" % (size - KEPT_OUTPUT)
        data = os.pread(file.fileno(), half, 0) + gap + os.pread(file.fileno(), half, size - half)
    return data.decode(errors="replace")
