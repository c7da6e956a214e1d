"""Say what long work is doing: in a widget, under a notebook cell, or on standard error."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

Listener = Callable[[str], None]
_listener: ContextVar[Listener | None] = ContextVar("progress_listener", default=None)
_install_listener: ContextVar[Listener | None] = ContextVar("install_listener", default=None)


@contextmanager
def reporting_to(listener: Listener) -> Iterator[None]:
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


@contextmanager
def reporting_only_installs() -> Iterator[None]:
    """Show no progress but that of downloads, for a command whose rows of results show the rest."""
    token = _install_listener.set(_to_stderr)
    try:
        with reporting_to(lambda text: None):
            yield
    finally:
        _install_listener.reset(token)


@contextmanager
def progress(label: str, is_install: bool = False) -> Iterator[Listener]:
    """Show `label` while the block runs, and yield a function that adds the latest detail."""
    with _outermost_listener() as listener, reporting_to(listener):
        if is_install:
            listener = _install_listener.get() or listener
        listener(label)
        yield lambda detail: listener(f"{label}: {detail}")


def _to_stderr(text: str) -> None:
    sys.stderr.write(text + "\n")  # in one write, so that threads do not mix their lines
    sys.stderr.flush()


@contextmanager
def _outermost_listener() -> Iterator[Listener]:
    if listener := _listener.get():
        yield listener
    elif {"ipykernel", "IPython"} <= sys.modules.keys() and sys.modules["IPython"].get_ipython():
        from IPython.display import display

        line = display({"text/plain": ""}, raw=True, display_id=True)
        try:
            yield lambda text: line.update({"text/plain": text}, raw=True)
        finally:
            line.update({}, raw=True)
    elif sys.stderr.isatty():
        from rich.console import Console
        from rich.text import Text

        with Console(stderr=True).status("") as status:
            yield lambda text: status.update(Text(text))
    else:
        yield _to_stderr
