"""One outcome: its verdict, its values, the tools' log and the commands."""

import numpy as np

from kit.core.outcome import Outcome
from kit.core.values.arrays import describe
from kit.views.logs import log_view
from kit.views.markup import (
    badge,
    block,
    folded,
    line,
    muted,
    panel,
    table,
    text,
)
from kit.views.matches import match_view

VALUE_ROWS = 8


def headline(outcome: Outcome) -> str:
    matched = f"matches {outcome.reference}" if outcome.reference else ""
    return line(
        badge(outcome.verdict, outcome.emulated),
        f"<b>{text(outcome.toolchain)}</b> on <b>{text(outcome.backend)}</b>:",
        text(outcome.message or matched or "unchanged"),
    ) + "".join(line(muted(f"Note: {note}.")) for note in outcome.notes)


def known_cases(outcome: Outcome) -> str:
    return "".join(match_view(match, unfolded=False) for match in outcome.known)


def values(outcome: Outcome) -> str:
    """Each output beside the reference, wrong values first."""
    parts = []
    for index, output in enumerate(outcome.outputs):
        expected = outcome.expected[index] if index < len(outcome.expected) else None
        wrong = outcome.mismatches[index] if index < len(outcome.mismatches) else None
        wrong = np.zeros(output.shape, bool) if wrong is None else wrong
        comparable = expected is not None and expected.shape == output.shape
        rows = []
        for flat in np.argsort(~wrong, axis=None, kind="stable")[:VALUE_ROWS]:
            at = tuple(map(int, np.unravel_index(flat, output.shape)))
            row = [text(list(at)), text(output[at])]
            if comparable and expected is not None:
                row += [text(expected[at]), "<b>✗ differs</b>" if wrong[at] else "✓"]
            rows.append(row)
        caption = f"Output {index}: {describe(output)}"
        if output.size > len(rows):
            caption += f", {len(rows)} of {output.size} values"
        headings = ["index", outcome.toolchain]
        if comparable:
            caption += f", checked against {outcome.reference}"
            if outcome.confirmed_by:
                caption += f" and confirmed by {outcome.confirmed_by}"
            headings += ["expected", ""]
        parts += [line(muted(caption)), table(headings, rows)]
    return "".join(parts)


def diagnostics(outcome: Outcome) -> str:
    return log_view(outcome.log, outcome.message)


def commands(outcome: Outcome) -> str:
    return block(text("\n".join(outcome.commands))) if outcome.commands else ""


def outcome_view(outcome: Outcome) -> str:
    sections = {
        "Values": "" if outcome.mismatches else values(outcome),
        "Diagnostics": diagnostics(outcome),
        "The same without the kit": commands(outcome),
    }
    return panel(
        headline(outcome),
        known_cases(outcome),
        values(outcome) if outcome.mismatches else "",
        *(folded(title, markup) for title, markup in sections.items() if markup),
    )
