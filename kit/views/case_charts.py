"""Many cases at once, from their records: the grid, the lifetimes and the layers."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from kit.cases.case import Case
from kit.compilers.registry import select, select_one
from kit.core.errors import Verdict
from kit.core.toolchain import Toolchain
from kit.views.markup import BLUE, GREY, line, looks, muted, panel, table, text, tint

# In the order of the pipeline. A layer that is not listed comes last.
LAYERS = (
    "front-end",
    "graph-optimisation",
    "dispatch-creation",
    "stream",
    "cpu-codegen",
    "gpu-codegen",
    "vm",
    "printer",
)
NO_LAYER = "not recorded"
_LETTERS = {
    Verdict.COMPILE_ERROR: "E",
    Verdict.CRASH: "C",
    Verdict.RUNTIME_ERROR: "R",
    Verdict.TIMEOUT: "T",
}
_NOTHING = panel(line(muted("No case matches.")))


@dataclass(frozen=True)
class Entry:
    """What the atlas knows of a case."""

    case: Case
    compiler: str
    layer: str
    failure: Verdict  # the verdict that is this bug
    lifetime: int  # how many recorded releases have that verdict
    bounded: bool  # every other release from just before those to just after is known to work

    @classmethod
    def of(cls, case: Case) -> "Entry":
        compiler = select_one(case.affected or max(case.verdicts)).compiler
        releases = sorted(select([compiler, *case.verdicts]), key=lambda release: release.order)
        verdicts = [case.verdicts.get(str(release), Verdict.UNTESTED) for release in releases]
        newest_failure = next((v for v in reversed(verdicts) if v.failed), verdicts[-1])
        failure = case.verdicts.get(case.affected or "", newest_failure)
        places = [place for place, verdict in enumerate(verdicts) if verdict == failure]
        working = {p for p, v in enumerate(verdicts) if v in (Verdict.OK, Verdict.COMPILED)}
        bounded = set(range(places[0] - 1, places[-1] + 2)) <= {*working, *places}
        bounded &= case.status != "open"
        return cls(case, compiler, case.layer or NO_LAYER, failure, len(places), bounded)


def in_pipeline_order(layers: Iterable[str]) -> list[str]:
    present = set(layers)
    return [layer for layer in LAYERS if layer in present] + sorted(present - set(LAYERS))


def grid(entries: Sequence[Entry], name: Callable[[Case], str] = lambda c: text(c.name)) -> str:
    """A table for each compiler. `name` gives the markup of a case's name."""
    if not entries:
        return _NOTHING
    used = {verdict for entry in entries for verdict in entry.case.verdicts.values()}
    key = [f"{_mark(v, 'span', ';padding:1px 6px')}&nbsp;{v}" for v in Verdict if v in used]
    tables = (_grid_of(compiler, some, name) for compiler, some in _by_compiler(entries).items())
    return panel(line(" &ensp;".join([*key, "·&nbsp;not recorded"])), *tables)


def lifetimes(entries: Sequence[Entry]) -> str:
    """How many bugs lasted for how many releases."""
    parts = []
    for compiler, some in _by_compiler(entries).items():
        rows = []
        for lifetime in sorted({entry.lifetime for entry in some}):
            group = [entry for entry in some if entry.lifetime == lifetime]
            names = ", ".join(entry.case.name + " (+)" * (not entry.bounded) for entry in group)
            rows.append([text(lifetime), _bar(len(group), len(some)), _small(names)])
        parts.append(table([f"{compiler} releases", "bugs", "which"], rows))
    note = "(+) or more: the bug is open, or the record does not show both of its ends."
    return panel(*parts, line(muted(note))) if parts else _NOTHING


def layers(entries: Sequence[Entry]) -> str:
    rows = []
    for layer in in_pipeline_order(entry.layer for entry in entries):
        group = [entry for entry in entries if entry.layer == layer]
        silent = sum(entry.failure == Verdict.WRONG for entry in group)
        still_open = sum(entry.case.status == "open" for entry in group)
        compilers = ", ".join(f"{len(some)} {name}" for name, some in _by_compiler(group).items())
        counts = map(text, (silent, still_open, compilers))
        rows.append([text(layer), _bar(len(group), len(entries)), *counts])
    headings = ["layer", "bugs", "silently wrong", "open", "by compiler"]
    return panel(table(headings, rows)) if rows else _NOTHING


def _by_compiler(entries: Iterable[Entry]) -> dict[str, list[Entry]]:
    groups = defaultdict(list)
    for entry in entries:
        groups[entry.compiler].append(entry)
    return dict(sorted(groups.items()))


def _grid_of(compiler: str, entries: Sequence[Entry], name: Callable[[Case], str]) -> str:
    recorded = select(release for entry in entries for release in entry.case.verdicts)
    releases = sorted(recorded, key=lambda toolchain: toolchain.order)
    cell = "text-align:center;padding:2px 3px;font-size:11px;font-weight:normal;width:32px"
    head = "".join(f'<th title="{text(r)}" style="{cell}">{_short(r)}</th>' for r in releases)
    rows = []
    for layer in in_pipeline_order(entry.layer for entry in entries):
        # The releases are repeated, since a long table's heading scrolls away.
        title = f'<th style="text-align:left;padding:4px">{text(compiler)}: {text(layer)}</th>'
        rows.append(f'<tr style="{tint(GREY, 0.15)}">{title}{head}</tr>')
        for case in (entry.case for entry in entries if entry.layer == layer):
            status = " <b>(open)</b>" * (case.status == "open")
            about = f"{name(case)}{status}<br>{_small(case.title)}"
            marks = "".join(_mark(case.verdicts.get(str(r)), "td") for r in releases)
            label = f'<td style="text-align:left;padding:2px 4px;line-height:1.25">{about}</td>'
            rule = f"border-top:1px solid rgba({GREY},0.4)"
            rows.append(f'<tr data-case="{text(case.name)}" style="{rule}">{label}{marks}</tr>')
    style = "margin:8px 0;width:100%;table-layout:auto;border-collapse:collapse;font-size:13px"
    return f'<div style="overflow-x:auto"><table style="{style}">{"".join(rows)}</table></div>'


def _short(release: Toolchain) -> str:
    return text(release.build.partition(".post")[0].removesuffix(".0"))


def _mark(verdict: Verdict | None, tag: str, style: str = ";padding:0") -> str:
    if verdict is None:
        return f'<{tag} style="text-align:center{style}">·</{tag}>'
    symbol, colour = looks(verdict)
    style = f"text-align:center;{tint(colour, 0.35 if verdict.failed else 0.12)}{style}"
    return f'<{tag} title="{verdict}" style="{style}">{_LETTERS.get(verdict, symbol)}</{tag}>'


def _bar(count: int, total: int) -> str:
    shape = f"display:inline-block;height:10px;width:{max(2, round(240 * count / total))}px"
    bar = f'<span style="{shape};{tint(BLUE, 0.8)}"></span>'
    return f'<span style="white-space:nowrap">{bar} {count}</span>'


def _small(content: str) -> str:
    return f'<span style="font-size:12px;opacity:0.8">{text(content)}</span>'
