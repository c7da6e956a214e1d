"""Tell a process that hangs from one that a busy machine has given little time."""

import contextlib
from collections.abc import Iterable
from pathlib import Path

import psutil

IDLE_POLLS = 3


class HangDetector:
    """Tells a command that hangs from one that a busy machine holds up.

    Polled once a command is past its time limit by the clock.
    """

    def __init__(self, seconds: float) -> None:
        self._seconds, self._idle_polls = seconds, 0

    def hangs(self, leaders: Iterable[int]) -> bool:
        """Whether these processes and their children have had their CPU time, or want none."""
        cpu_seconds, wants_cpu = 0.0, False
        for leader in leaders:
            with contextlib.suppress(psutil.Error, OSError):
                process = psutil.Process(leader)
                for member in (process, *process.children(recursive=True)):
                    times = member.cpu_times()
                    cpu_seconds += times.user + times.system
                    cpu_seconds += times.children_user + times.children_system
                    wants_cpu = wants_cpu or _is_held_up(member)
        self._idle_polls = 0 if wants_cpu else self._idle_polls + 1
        return cpu_seconds >= self._seconds or self._idle_polls >= IDLE_POLLS


def _is_held_up(process: psutil.Process) -> bool:
    """Whether a thread is runnable, stopped from outside, or waits for the disk."""
    threads = Path(f"/proc/{process.pid}/task").glob("*/stat")
    return any(each.read_text().rpartition(")")[2].split()[0] in "RDT" for each in threads)
