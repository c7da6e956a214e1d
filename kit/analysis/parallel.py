"""Run independent pieces of work on every core."""

import contextvars
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import contextmanager
from typing import TypeVar

from kit.toolchains.process import cancellation

T = TypeVar("T")


def cores() -> int:
    usable = getattr(os, "sched_getaffinity", None)
    return len(usable(0)) if usable else os.cpu_count() or 1


@contextmanager
def in_parallel(work: Sequence[Callable[[], T]]) -> Iterator[Iterator[tuple[int, T]]]:
    """Yield (position, result) pairs as they finish. Leaving the block stops what still runs."""
    stop = threading.Event()

    def stoppable(piece: Callable[[], T]) -> T:
        cancellation.set((*cancellation.get(), stop))
        return piece()

    # Threads suffice: the work is done in child processes.
    pool = ThreadPoolExecutor(cores())
    try:
        futures = {
            pool.submit(contextvars.copy_context().run, stoppable, piece): position
            for position, piece in enumerate(work)
        }
        yield ((futures[future], future.result()) for future in as_completed(futures))
    finally:
        stop.set()
        pool.shutdown(cancel_futures=True)


def gather(work: Sequence[Callable[[], T]]) -> list[T]:
    with in_parallel(work) as results:
        return [result for _, result in sorted(results, key=lambda pair: pair[0])]
