"""What a widget leaves for readers who have no kernel."""

from typing import Any


class WithStill:
    """Put it before the widget's class among the bases, and define `_still`."""

    def _still(self) -> str:
        raise NotImplementedError

    def _repr_mimebundle_(self, **options: Any) -> dict[str, Any]:
        name = type(self).__name__
        return {
            **super()._repr_mimebundle_(**options),  # type: ignore[misc]
            "text/html": f'<div data-still="{name}">{self._still()}</div>',
            "text/plain": f"<{name}>",
        }
