"""How a result is shown without knowing its view.

Views register themselves here by result type. They are plug-ins, loaded when the first result is
shown, so that nothing heavy is imported before that.
"""

from collections.abc import Callable
from typing import Any

from kit.core import plugins

View = Callable[..., Any]
_views: dict[tuple[type, str], View] = {}


def register_view(result_type: type, view: View, name: str = "html") -> None:
    """Register a function that shows results of this type.

    `view` takes the result first. `name` tells a type's views apart: html, plot, steps.
    """
    _views[result_type, name] = view


class Displayable:
    """A result that a notebook can show."""

    def _repr_html_(self) -> str:
        html: str = self._view("html")
        return html

    def _view(self, name: str, *arguments: Any, **options: Any) -> Any:
        for plugin in plugins.names_in("kit.views"):
            plugins.load_one("kit.views", plugin)
        view = next(_views[kind, name] for kind in type(self).__mro__ if (kind, name) in _views)
        return view(self, *arguments, **options)
