"""A page for each case, and their index. Whatever a case says goes in as text, never as markup."""

import re
import shlex
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import quote

from kit.cases.case import CASE_FILE, Case
from kit.core.locations import NOTEBOOKS
from kit.ir.weights import without_weights
from kit.views import case_charts
from kit.views.highlight import highlight
from kit.views.markup import badge, block, code, folded, line, link, panel, shortened, table, text

LANGUAGES = {".mlir": "mlir", ".relax": "python", ".py": "python", ".onnxtxt": ""}
SOURCE_LINES = 400


def index_page(cases: Sequence[Case]) -> str:
    def linked(case: Case) -> str:
        return f'<a href="{quote(case.name)}/index.html">{text(case.name)}</a>'

    entries = [case_charts.Entry.of(case) for case in cases]
    return _page(
        "# All cases",
        f"Each of these {len(cases)} bugs has a small program that shows it. The verdicts are "
        "recorded measurements, which `kit verify` [takes again](/docs/cases.md).",
        _html(case_charts.grid(entries, linked)),
        "```{toctree}\n:hidden:\n:glob:\n\n*/index\n```",
    )


def case_page(case: Case) -> str:
    sections = {
        "Symptom": _prose(case.symptom),
        "Cause": _prose(case.cause),
        "Upstream search": _prose(case.upstream_search or ""),
        "Lesson": _lesson(case),
        "Recorded verdicts": _html(_verdicts(case)),
        "Reproducer": _reproducer(case),
        "Verify it": _fenced("sh", f"kit verify {shlex.quote(case.name)}"),
    }
    return _page(
        f"# {_prose(case.title)}",
        _html(_facts(case)),
        *(f"## {heading}\n\n{body}" for heading, body in sections.items() if body),
    )


def _facts(case: Case) -> str:
    facts = {
        "Case": code(case.name),
        "Status": text(f"fixed in {case.fixed}" if case.fixed else case.status),
        "Shown on": case.affected and f"{code(case.affected)}, {code(case.options()['backend'])}",
        "Layer": text(case.layer or case_charts.NO_LAYER),
        "Guilty pass": code(case.guilty_pass) if case.guilty_pass else "none proved",
        "Links": " · ".join(link(label, url) for label, url in case.links.items()),
    }
    label = '<b style="display:inline-block;width:7em">{}</b>'
    return panel(*(line(label.format(name), fact) for name, fact in facts.items() if fact))


def _verdicts(case: Case) -> str:
    rows = [[code(release), badge(verdict)] for release, verdict in case.verdicts.items()]
    # In several short tables, so that the page is not one long column.
    tables = (table(["release", "verdict"], rows[at : at + 6]) for at in range(0, len(rows), 6))
    return panel(f'<div style="display:flex;flex-wrap:wrap;gap:0 12px">{"".join(tables)}</div>')


def _reproducer(case: Case) -> str:
    """The source that the affected release takes, with any others folded."""
    files = sorted(path for path in case.folder.iterdir() if path.is_file())
    main = case._variant(None, "source") or case._file.program.source
    others = [path for path in files if path.suffix in LANGUAGES and path.name != main]
    listings = [
        _listing(case.folder / main) if Path(main).suffix in LANGUAGES else "",
        *(folded(f"{path.name}, for other releases", _listing(path)) for path in others),
        folded(f"{CASE_FILE}, with the inputs and options", _listing(case.folder / CASE_FILE)),
    ]
    downloads = ", ".join(f"[{_prose(path.name)}](<path:{path.name}>)" for path in files)
    return f"{_html(panel(*listings))}\n\nDownload: {downloads}."


def _listing(path: Path) -> str:
    source = shortened(without_weights(path.read_text(encoding="utf-8-sig")), SOURCE_LINES)
    return block(highlight(source, LANGUAGES.get(path.suffix, "")))


def _lesson(case: Case) -> str:
    if not case.notebook:
        return ""
    # With no text of its own, a link takes the page's title.
    return f"[](</{NOTEBOOKS.name}/{case.notebook}>) takes this bug apart."


def _prose(content: str) -> str:
    paragraphs = (" ".join(each.split()) for each in re.split(r"\n\s*\n", content))
    return "\n\n".join(re.sub(r"[!-/:-@\[-`{-~]", r"\\\g<0>", each) for each in paragraphs)


def _html(markup: str) -> str:
    return _fenced("{raw} html", markup)


def _fenced(kind: str, content: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", content))])
    return f"{fence}{kind}\n{content}\n{fence}"


def _page(*parts: str) -> str:
    return "\n\n".join(parts) + "\n"
