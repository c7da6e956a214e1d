"""Render the Jinja templates in `templates/`, so that a user's text stays text.

A value is escaped for the template's language, Markdown or shell, unless it comes from a filter
that has quoted it already. `safe` marks the kit's own text.
"""

import shlex
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from kit.compilers.python_scripts import literal
from kit.reports import markdown

if TYPE_CHECKING:
    from jinja2 import Environment

_ESCAPES: dict[str, Callable[[str], str]] = {".md": markdown.one_line, ".sh": shlex.quote}
_QUOTING: dict[str, Callable[..., str]] = {
    "cell": markdown.cell,
    "fenced": markdown.fenced,
    "inline": markdown.inline,
    "link_target": markdown.link_target,
    "literal": literal,
    "prose": markdown.prose,
    "words": shlex.join,
}


def render(template: str, **values: object) -> str:
    """Return the text of a template, such as `report.md`."""
    environment = _environment(Path(template).suffix)
    return environment.get_template(f"{template}.jinja").render(values).strip() + "\n"


@cache
def _environment(suffix: str) -> "Environment":
    import jinja2  # it is slow to import
    from markupsafe import Markup

    def escaped(value: object) -> Markup:
        return value if isinstance(value, Markup) else Markup(_ESCAPES[suffix](str(value)))

    def marking(quote: Callable[..., str]) -> Any:
        return lambda *arguments, **options: Markup(quote(*arguments, **options))

    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,  # for `Markup`; no value is left for it to escape as HTML
        finalize=escaped,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters.update({name: marking(quote) for name, quote in _QUOTING.items()})
    return environment
