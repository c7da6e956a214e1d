"""Get IR out of text that was copied from a report or a log."""

import re

from kit.core.errors import KitError

_FENCE = re.compile(r"^[ \t]*(`{3,}|~{3,})[ \t]*([\w-]*)[^\n]*\n(.*?)(?:^[ \t]*\1|\Z)", re.M | re.S)
_BANNER = re.compile(r"^(?:// -----// |(?:// )?\*\*\* )IR Dump (?:Before|After) .*$", re.M)
_LOOKS_LIKE_IR = re.compile(
    r"^\s*\"?(?:\w+\.(?:func|executable|module)|module)\b|opset_import|ir_module", re.M
)


def unwrap(text: str) -> str:
    """The program in `text`: without a Markdown fence, a dump's banner, or Windows line ends."""
    text = re.sub(r"\r\n?", "\n", text.removeprefix("\ufeff")).replace("\u00a0", " ")
    text = re.sub(r"\x1b\[[\d;]*m", "", text)  # a terminal's colours
    if blocks := [found[3] for found in _FENCE.finditer(text)]:
        programs = [block for block in blocks if _LOOKS_LIKE_IR.search(block)] or blocks
        if len(programs) > 1:
            raise KitError(f"The text has {len(programs)} code blocks. Keep the one to compile.")
        text = programs[0]
    _, *dumps = _BANNER.split(text)
    if len(dumps) > 1:
        raise KitError(
            f"The text has {len(dumps)} IR dumps. Keep one, from its banner to the next."
        )
    text = dumps[0].removeprefix("\n") if dumps and dumps[0].strip() else text
    if not text.strip():
        raise KitError("The program is empty. Give the text of a function or a module.")
    return text
