"""Remember a value for as long as the program that it belongs to lives."""

import threading
import weakref
from collections.abc import Callable
from typing import Any, TypeVar

from kit.core.program import Program

T = TypeVar("T")
_slots: weakref.WeakKeyDictionary[Program, dict[object, list[Any]]] = weakref.WeakKeyDictionary()
_slots_lock = threading.Lock()


def remembered(program: Program, name: object, compute: Callable[[], T]) -> T:
    """Threads that ask at once wait for one computation. A failure is not remembered."""
    with _slots_lock:
        slot = _slots.setdefault(program, {}).setdefault(name, [threading.Lock()])
    with slot[0]:
        if len(slot) == 1:
            slot.append(compute())
        value: T = slot[1]
        return value
