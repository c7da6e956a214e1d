"""Many outcomes in a grid."""

from collections.abc import Iterable

from kit.core.outcome import Outcome
from kit.views.markup import badge, code, muted, panel, table


def grid(outcomes: Iterable[Outcome]) -> str:
    cells = {(outcome.toolchain, outcome.backend): outcome for outcome in outcomes}
    backends = list(dict.fromkeys(backend for _, backend in cells))
    rows = []
    for toolchain in dict.fromkeys(toolchain for toolchain, _ in cells):
        found = [cells[toolchain, backend] for backend in backends]
        remarks = (remark for o in found for remark in (o.message[:160], *o.notes) if remark)
        badges = (badge(outcome.verdict, outcome.emulated) for outcome in found)
        rows.append([code(toolchain), *badges, muted("; ".join(dict.fromkeys(remarks)))])
    return panel(table(["toolchain", *backends, ""], rows))
