"""Keep the kit's own work out of the way while something is timed.

Tools share the machine with each other, but not with a timing in the same process. Timings also
take turns across processes, through a file lock.
"""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress

from kit.core.locations import cache_folder
from kit.execution.budget import require_time
from kit.execution.process import POLL_SECONDS, cancellation

_changed = threading.Condition()
_tools_running = 0
_timing_thread: int | None = None


@contextmanager
def sharing_the_machine() -> Iterator[None]:
    """Let the block run a tool, once any timing by another thread has ended."""
    global _tools_running
    with _changed:
        _wait_until(lambda: _timing_thread in (None, threading.get_ident()))
        _tools_running += 1
    try:
        yield
    finally:
        with _changed:
            _tools_running -= 1
            _changed.notify_all()


@contextmanager
def alone_on_the_machine() -> Iterator[None]:
    """Let the block time something: running tools finish first, and no other thread starts one."""
    global _timing_thread
    with _changed:
        _wait_until(lambda: _timing_thread is None)
        _timing_thread = threading.get_ident()
    try:
        with _changed:
            _wait_until(lambda: not _tools_running)
        with _turn_among_processes():
            yield
    finally:
        with _changed:
            _timing_thread = None
            _changed.notify_all()


@contextmanager
def _turn_among_processes() -> Iterator[None]:
    from filelock import FileLock, Timeout

    lock = FileLock(cache_folder() / "timing.lock")
    while not lock.is_locked:
        _require_still_wanted()
        with suppress(Timeout):
            lock.acquire(POLL_SECONDS)
    try:
        yield
    finally:
        lock.release()


def _wait_until(holds: Callable[[], bool]) -> None:
    while not _changed.wait_for(holds, POLL_SECONDS):
        _require_still_wanted()


def _require_still_wanted() -> None:
    require_time()
    if any(event.is_set() for event in cancellation.get()):
        raise CancelledError
