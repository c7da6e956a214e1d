"""Put a user's words into Markdown so that they stay words."""

import re
from urllib.parse import quote

_SPECIAL = re.compile(r"[\\$`*_\[\]<>&#|~{}]")
_STARTS_A_BLOCK = re.compile(r"^(\d*)([-+=.):%(])")


def prose(content: str) -> str:
    """Escape only what would be markup, so that the source can still be read and edited."""
    paragraphs = (" ".join(each.split()) for each in re.split(r"\n\s*\n", content.strip()))
    return "\n\n".join(map(_escaped, paragraphs))


def one_line(content: str) -> str:
    """Escape a text for a heading or a link's label."""
    return _escaped(" ".join(content.split()))


def link_target(url: str) -> str:
    return quote(url, safe=":/?#=&%@+,;")


def _escaped(paragraph: str) -> str:
    return _STARTS_A_BLOCK.sub(r"\1\\\2", _SPECIAL.sub(_escaped_character, paragraph))


def _escaped_character(found: re.Match[str]) -> str:
    if found[0] in "$\\":
        # JupyterLab would take these for the start of a formula, unless an element parts them.
        return f"<span>&#{ord(found[0])};</span>"
    return f"\\{found[0]}"
