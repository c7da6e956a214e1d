"""A diff, side by side."""

import re
from collections.abc import Iterable, Iterator
from itertools import islice, zip_longest

from rapidfuzz.distance import Indel

from kit.ir.diff import Diff
from kit.ir.renaming import mask
from kit.views.highlight import highlight
from kit.views.markup import (
    GREEN,
    GREY,
    MONO,
    RED,
    WRAP,
    line,
    muted,
    panel,
    shortened_line,
    text,
    tint,
)

MAX_ROWS = 300
UNSCROLLED_ROWS = 70
NEIGHBOURS = 1
_WORD = re.compile(r"[%@\w$.]+|\s+|.")


def side_by_side(diff: Diff, max_rows: int = MAX_ROWS, focus: re.Pattern[str] | None = None) -> str:
    """With `focus`, only the lines that match it and their neighbours, if any does."""
    if not diff:
        return panel(line(muted("No differences, apart from value names.")))
    rows = list(islice((focus and _focused_rows(diff, focus)) or _rows(diff), max_rows + 1))
    if len(rows) > max_rows:
        rows[-1] = _band(f"Only the first {max_rows} rows are shown; print() gives them all.")
    titles = "".join(f'<b style="flex:1;padding:2px 6px;{WRAP}">{text(t)}</b>' for t in diff.titles)
    frame = f"{MONO};{WRAP};border:1px solid rgba({GREY},0.4);margin:4px 0;padding:0"
    frame += ";max-height:60em;overflow:auto" * (len(rows) > UNSCROLLED_ROWS)
    summary = f"{len(diff.removed)} lines removed, {len(diff.added)} added; renumbering is hidden"
    return panel(
        f'<pre style="{frame}"><div style="display:flex;{tint(GREY)}">{titles}</div>',
        *rows,
        "</pre>",
        line(muted(summary)),
    )


def _rows(diff: Diff) -> Iterator[str]:
    for tag, i1, i2, j1, j2 in diff.folded():
        if tag == "fold":
            yield _band(f"⋯ {i2 - i1} unchanged lines ⋯")
            continue
        for i, j in zip_longest(range(i1, i2), range(j1, j2)):
            yield _row(diff, i, j, tag != "equal")


def _focused_rows(diff: Diff, focus: re.Pattern[str]) -> list[str]:
    """Each side is cut down by itself, so that the two halves of a long change meet."""
    wanted = [
        {
            near
            for number, content in enumerate(side)
            if focus.search(content)
            for near in range(number - NEIGHBOURS, number + NEIGHBOURS + 1)
        }
        for side in (diff.before, diff.after)
    ]
    if not any(wanted):
        return []
    rows, last = [], [-1, -1]
    for tag, i1, i2, j1, j2 in diff.edits:
        old, new = range(i1, i2), range(j1, j2)
        pairs: Iterable[tuple[int | None, int | None]]
        if tag == "equal":
            pairs = (
                (i, j) for i, j in zip(old, new, strict=True) if i in wanted[0] or j in wanted[1]
            )
        else:
            pairs = zip_longest(
                sorted(wanted[0].intersection(old)), sorted(wanted[1].intersection(new))
            )
        for pair in pairs:
            shown = {side: number for side, number in enumerate(pair) if number is not None}
            if any(number > last[side] + 1 for side, number in shown.items()):
                rows.append(_band("⋯"))
                last = [len(diff.before), len(diff.after)]  # one band stands for both sides' gaps
            for side, number in shown.items():
                last[side] = number
            rows.append(_row(diff, *pair, tag != "equal"))
    return [*rows, _band("Only the lines in focus are shown.")]


def _row(diff: Diff, i: int | None, j: int | None, changed: bool) -> str:
    old = None if i is None else shortened_line(diff.before[i])
    new = None if j is None else shortened_line(diff.after[j])
    left = _cell(i, old, new, "-" if changed else " ", diff.language)
    right = _cell(j, new, old, "+" if changed else " ", diff.language)
    return f'<div style="display:flex">{left}{right}</div>'


def _band(message: str) -> str:
    return f'<div style="text-align:center;{tint(GREY, 0.1)}">{muted(message)}</div>'


def _cell(number: int | None, own: str | None, other: str | None, sign: str, language: str) -> str:
    box = "width:50%;box-sizing:border-box;padding:0 4px 0 58px;text-indent:-51px"
    if number is None or own is None:
        return f'<div style="{box}"></div>'
    colour = {"-": RED, "+": GREEN}.get(sign)
    body = _marked(own, other, colour, language) if colour and other else highlight(own, language)
    box += f";{tint(colour, 0.12)}" if colour else ""
    return f'<div style="{box}"><span style="opacity:0.6">{number + 1:>5}{sign} </span>{body}</div>'


def _marked(own: str, other: str, colour: str, language: str) -> str:
    """`own`, with the words that `other` lacks picked out if the lines are alike."""
    words, others = _WORD.findall(own), _WORD.findall(other)
    # Names count only when they are the whole difference.
    same_but_names = mask(own).strip() == mask(other).strip()
    keys = [[w if same_but_names else mask(w) for w in side] for side in (words, others)]
    if Indel.normalized_similarity(*keys) < 0.6:
        return highlight(own, language)
    pieces = []
    for edit in Indel.opcodes(*keys):
        part = "".join(words[edit.src_start : edit.src_end])
        if part.strip() and edit.tag != "equal":
            # Syntax colours cannot be read on so strong a tint.
            pieces.append(f'<span style="{tint(colour, 0.3)}">{text(part)}</span>')
        else:
            pieces.append(highlight(part, language))
    return "".join(pieces)
