"""Sphinx's settings. `build.py` gathers the sources."""

from html import escape
from typing import Any

from sphinx.application import Sphinx

project = html_title = "Compiler bug kit"
extensions = ["myst_nb"]

nb_execution_mode = "off"
myst_heading_anchors = 4
smartquotes = False  # it would turn the dashes of --flag into one

html_theme = "sphinx_book_theme"
html_theme_options = {
    "use_download_button": False,
    "use_fullscreen_button": False,
    "footer_content_items": [],
    "secondary_sidebar_items": [],  # two columns of IR need the room
}
html_static_path = ["static"]
html_css_files = ["site.css"]
html_copy_source = False


def escape_title(app: Sphinx, page: str, template: str, context: dict[str, Any], tree: Any) -> None:
    """The theme writes this copy of the title into the page as it is."""
    context["pagetitle"] = escape(context.get("pagetitle", ""))


def setup(app: Sphinx) -> None:
    app.connect("html-page-context", escape_title, priority=900)
