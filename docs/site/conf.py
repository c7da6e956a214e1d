"""Sphinx's settings. `build.py` gathers the sources."""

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
