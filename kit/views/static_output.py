"""Show a widget together with plain HTML of its latest result.

A widget lives in the kernel, so a notebook that is saved and opened again has nothing to draw it
from. Each of the kit's widgets therefore makes two outputs: itself, and a *static output* that is
kept up to date. A style sheet hides the second while the first is alive, and the first once it
is not.
"""

from typing import Any

from IPython.display import display, update_display

from kit.views.keyboard import KEYBOARD_SCRIPT
from kit.views.markup import WIDGET_CLASS

LIVE_WIDGET = "application/vnd.jupyter.widget-view+json"
# Where JupyterLab would say "Error displaying widget: model not found". Of its outputs, only a
# widget's has no MIME type marked on it.
_DEAD_WIDGET = (
    ".jp-OutputArea-child:has(> .jp-OutputArea-output:not([data-mime-type]))"
    f":has(+ .jp-OutputArea-child [data-static-output]):not(:has(.{WIDGET_CLASS}))"
)


class WithStaticOutput:
    """A mixin for a widget. List it before the widget's class, and define `static_html`."""

    container: "WithStaticOutput | None" = None  # a widget whose static output includes this one's
    _displayed = False
    model_id: str
    add_class: Any

    def static_html(self) -> str:
        raise NotImplementedError

    def update_static_output(self) -> None:
        """Refresh the stored output. Call this whenever `static_html` would give something new."""
        if self._displayed:
            update_display(self._static_bundle(), raw=True, display_id=self.model_id)
        if self.container:
            self.container.update_static_output()

    def _ipython_display_(self) -> None:
        self.add_class(WIDGET_CLASS)
        self.add_class(f"kit-{self.model_id}")
        live = self._repr_mimebundle_()[LIVE_WIDGET]  # type: ignore[attr-defined]
        display({LIVE_WIDGET: live}, raw=True)
        display(self._static_bundle(), raw=True, display_id=self.model_id)
        self._displayed = True

    def _static_bundle(self) -> dict[str, str]:
        while_alive = f'body:has(.kit-{self.model_id}) [data-static-output="{self.model_id}"]'
        html = (
            f'<div data-static-output="{self.model_id}">{self.static_html()}</div>'
            f"<style>{while_alive}, {_DEAD_WIDGET} {{display:none}}</style>{KEYBOARD_SCRIPT}"
        )
        return {"text/html": html, "text/plain": f"<{type(self).__name__}>"}
