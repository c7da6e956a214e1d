"""Run a widget's work on the kernel's main thread, the only one that an interrupt reaches.

JupyterLab 4.4 to 4.6 send a widget's events to a *subshell*, which is another thread of the
kernel, and later versions have a setting for it. ipykernel 7.0 to 7.3 handle the events there.
"""

import signal
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

from IPython.core.getipython import get_ipython


def on_main_thread(work: Callable[[], None]) -> None:
    """Do `work`, and return when it is done."""
    if not threading.current_thread().name.startswith("subshell-"):
        return work()
    done: Future[None] = Future()

    def interruptibly() -> None:
        # Between cells, the kernel ignores interrupts.
        ignoring = signal.signal(signal.SIGINT, signal.default_int_handler)
        try:
            work()
        except BaseException as error:
            done.set_exception(error)
        else:
            done.set_result(None)
        finally:
            signal.signal(signal.SIGINT, ignoring)

    shell: Any = get_ipython()
    shell.kernel.io_loop.add_callback(interruptibly)
    done.result()
