"""Let one process or thread at a time work in a folder."""

import contextlib
import fcntl
import os
import time
from collections.abc import Iterator
from pathlib import Path

POLL_SECONDS = 0.05


@contextlib.contextmanager
def folder_lock(folder: Path, seconds: float = 0) -> Iterator[bool]:
    """Yield whether the folder, which must exist, was had within `seconds`.

    The lock is on the folder itself, so it adds no file to it, and a kill lets go of it.
    """
    descriptor, deadline = os.open(folder, os.O_RDONLY), time.monotonic() + seconds
    try:
        while not (is_held := _take(descriptor)) and time.monotonic() < deadline:
            time.sleep(POLL_SECONDS)
        yield is_held
    finally:
        os.close(descriptor)


def _take(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:  # a file system without locks must not stop the work
        return not isinstance(error, BlockingIOError)
    return True
