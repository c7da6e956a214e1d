"""Sphinx's settings. `build.py` gathers the sources."""

import json
from html import escape
from pathlib import Path
from typing import Any

from cross_links import with_cross_links
from layout import CASES, LINK_TARGETS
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
    # Anything here brings a second, hidden menu button, and the theme wires up only that one.
    "navbar_persistent": [],
}
templates_path = ["templates"]
html_static_path = ["static"]
html_css_files = ["site.css"]
html_js_files = [(script, {"defer": "defer"}) for script in ("scroll-cues.js", "download.js")]
html_copy_source = False
html_show_search_summary = False  # it fetches each page, which file:// forbids


def finish_page(app: Sphinx, page: str, template: str, context: dict[str, Any], tree: Any) -> None:
    # The theme writes this copy of the title into the page as it is.
    context["pagetitle"] = escape(context.get("pagetitle", ""))
    if "body" in context:
        targets = json.loads(Path(app.srcdir, LINK_TARGETS).read_text())
        context["body"] = with_cross_links(context["body"], page, targets)
    if page in (f"{CASES}/index", "search"):
        for script in ("case-index.js", "ranking.js", "finder.js"):
            app.add_js_file(script, loading_method="defer")


def setup(app: Sphinx) -> None:
    app.connect("html-page-context", finish_page, priority=900)
