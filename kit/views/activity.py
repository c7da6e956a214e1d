"""A widget's line for progress and for failures."""

from collections.abc import Iterator
from contextlib import contextmanager

import ipywidgets

from kit.core.errors import KitError
from kit.core.progress import reporting_to
from kit.views.markup import alert, line, muted, panel


class Activity(ipywidgets.HTML):  # type: ignore[misc]
    @contextmanager
    def working(self) -> Iterator[None]:
        """ipywidgets swallows a callback's exception, so every callback runs inside this."""
        try:
            with reporting_to(self._show):
                self._show("Working")
                yield
            self.value = ""
        except KeyboardInterrupt:
            self.value = alert("Interrupted. Change a control to try again.")
        except Exception as error:
            known = isinstance(error, KitError)
            self.value = alert(error if known else f"{type(error).__name__}: {error}")

    def _show(self, message: str) -> None:
        self.value = panel(line("<progress></progress>", muted(message)))
