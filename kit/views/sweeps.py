"""Many outcomes in a grid."""

from collections.abc import Mapping

from kit.analysis.sweep import Sweep
from kit.core.outcome import Outcome
from kit.views.markup import badge, code, line, muted, panel, table, text
from kit.views.measurements import over_releases

REMARK_CHARACTERS = 160


def grid(sweep: Sweep, answers: Mapping[str, str] | None = None) -> str:
    """A row for each toolchain. Compilers need not share their backends, so a cell may be empty.

    `answers` holds, by toolchain, a word to put beside its verdict.
    """
    cells = {(outcome.toolchain, sweep.column(outcome)): outcome for outcome in sweep}
    if len({toolchain for toolchain, _ in cells}) == len(cells):
        # Each compiler has its own name for the CPU, which is no reason for a column of its own.
        heading = " / ".join(dict.fromkeys(column for _, column in cells))
        cells = {(toolchain, heading): outcome for (toolchain, _), outcome in cells.items()}
    columns = list(dict.fromkeys(column for _, column in cells))
    rows = []
    for toolchain in dict.fromkeys(toolchain for toolchain, _ in cells):
        found = [cells.get((toolchain, column)) for column in columns]
        badges = [_cell(each, len(sweep.groups)) if each else "" for each in found]
        if answers:
            badges[-1] += f" <b>{text(answers[toolchain])}</b>"
        remarks = (
            remark
            for outcome in filter(None, found)
            for remark in (outcome.message[:REMARK_CHARACTERS], *outcome.notes)
            if remark
        )
        rows.append([code(toolchain), *badges, muted("; ".join(dict.fromkeys(remarks)))])
    return panel(table(["toolchain", *columns, ""], rows), *_sides(sweep))


def _sides(sweep: Sweep) -> list[str]:
    """Who disagrees with whom, a line for each group."""
    if len(sweep.groups) < 2:
        return []
    is_by_toolchain = len({outcome.toolchain for outcome in sweep}) == len(sweep)
    lines = [line("These groups disagree with each other:")]
    for number, group in enumerate(sweep.groups, 1):
        names = (
            o.toolchain if is_by_toolchain else f"{o.toolchain} {sweep.column(o)}" for o in group
        )
        lines.append(line(f"<b>group&nbsp;{number}</b>", ", ".join(map(code, names))))
    return lines


def _cell(outcome: Outcome, groups: int) -> str:
    group = f" <b>group&nbsp;{outcome.group}</b>" if outcome.group and groups > 1 else ""
    return badge(outcome.verdict, outcome.emulated) + group


def sweep_view(sweep: Sweep, answers: Mapping[str, str] | None = None) -> str:
    """The grid, under a plot if a metric was measured."""
    if not any(outcome.measurement for outcome in sweep):
        return grid(sweep, answers)
    return panel(over_releases(sweep).as_html(), grid(sweep, answers))
