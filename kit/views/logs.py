"""What the tools printed. A long log starts at the cause, with the whole of it in a fold."""

from kit.views.markup import block, folded, shortened_line, text

EXCERPT_LINES = 12
WHOLE_LINES = 600  # beyond this, the middle is left out
MATCHED_CHARACTERS = 40


def log_view(log: str, message: str) -> str:
    """Return the log as HTML.

    `message` is the failure in one line, which is how the cause is found in the log.
    """
    if not log.strip():
        return ""
    lines = log.rstrip().split("\n")
    if len(lines) <= EXCERPT_LINES:
        return _block(lines)
    whole = folded(f"The whole log, {len(lines)} lines", _block(_both_ends(lines)))
    return log_excerpt(log, message) + whole


def log_excerpt(log: str, message: str) -> str:
    if not log.strip():
        return ""
    lines = log.rstrip().split("\n")
    start = _line_of(message, lines)
    return _block(lines[start : start + EXCERPT_LINES])


def _line_of(message: str, lines: list[str]) -> int:
    """The first line that holds the start of the message or, failing that, its end.

    A message may be longer than the log's line: it can join several, or start "the compiler died".
    """
    for part in (message[:MATCHED_CHARACTERS], message[-MATCHED_CHARACTERS:], _last_word(message)):
        for number, line in enumerate(lines):
            if part and part in line:
                return number
    return 0


def _last_word(message: str) -> str:
    """Return the message's last word if it is a qualified name, which is specific enough."""
    word = message.rpartition(" ")[2]
    return word if "::" in word else ""


def _both_ends(lines: list[str]) -> list[str]:
    if len(lines) <= WHOLE_LINES:
        return lines
    half = WHOLE_LINES // 2
    gap = f"… {len(lines) - WHOLE_LINES} more lines, which are in the outcome's log"
    return [*lines[:half], gap, *lines[-half:]]


def _block(lines: list[str]) -> str:
    return block(text("\n".join(map(shortened_line, lines))))
