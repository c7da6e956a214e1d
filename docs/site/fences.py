"""Markdown blocks that nothing inside them can end early."""

import re


def raw_html(markup: str) -> str:
    return fenced("{raw} html", markup)


def fenced(kind: str, content: str) -> str:
    """The fence is longer than any run of backticks inside it."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", content))])
    return f"{fence}{kind}\n{content}\n{fence}"
