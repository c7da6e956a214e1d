"""Gather the site's sources, laid out as in the repository so that relative links still work."""

import json
import re
import shutil
from collections.abc import Iterable, Sequence
from pathlib import Path

import case_pages
import layout
from finder import finder_index
from layout import CASES, LESSONS, LINK_TARGETS, ROOT
from lesson_pages import write_lesson

from kit.cases.case import Case, lesson_file

_LINK = re.compile(r"\[(?P<label>[^\]\n]*)\]\((?P<path>[\w./-]+)(?P<anchor>#[\w-]*)?\)")
_CLUTTER = shutil.ignore_patterns(".*", "__pycache__", "site")


def gather(cases: Sequence[Case], source: Path, built: Path) -> list[Path]:
    """Fill `source` for Sphinx, and return the pages in it. Downloads go straight to `built`."""
    for name in ("docs", LESSONS):
        shutil.copytree(ROOT / name, source / name, ignore=_CLUTTER)
    lessons = sorted(path.relative_to(ROOT) for path in (ROOT / LESSONS).glob("[!.]*.ipynb"))
    manual = _manual_in_order()
    texts = {path: _with_links(path, source) for path in manual}
    texts[Path("index.md")] = "\n".join(
        [
            _with_links(Path("README.md"), source),
            _contents("Notebooks", lessons),
            _contents("Cases", [CASES / "index.md"]),
            _contents("Manual", manual),
        ]
    )
    texts[CASES / "index.md"] = case_pages.index_page(cases)
    notebooks = {page: ROOT / page for page in lessons}
    for case in cases:
        _copy_files(case, source / layout.case_folder(case))
        _copy_files(case, built / layout.case_folder(case) / case_pages.DOWNLOADS)
        texts[layout.case_page(case)] = case_pages.case_page(case)
        if (page := layout.lesson_page(case)) and (file := lesson_file(case)):
            notebooks[page] = file
    for path, content in texts.items():
        (source / path).write_text(content)
    for page, file in notebooks.items():
        taught = [case for case in cases if layout.lesson_page(case) == page]
        write_lesson(file, taught, source / page, built / page)
    targets = {case.name: layout.case_page(case) for case in cases} | {str(p): p for p in manual}
    (source / LINK_TARGETS).write_text(json.dumps(targets, default=str))
    (built / "_static").mkdir(exist_ok=True)
    (built / "_static" / "case-index.js").write_text(finder_index(cases))
    return [*notebooks, *texts]


def _manual_in_order() -> list[Path]:
    """As the README's table lists the pages, then any others."""
    listed = re.findall(r"\]\((docs/[\w-]+\.md)\) \|", (ROOT / "README.md").read_text())
    every = sorted(path.relative_to(ROOT) for path in ROOT.glob("docs/*.md"))
    return list(dict.fromkeys([*map(Path, listed), *every]))


def _copy_files(case: Case, folder: Path) -> None:
    for file in case_pages.files_of(case):
        (folder / file).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(case.folder / file, folder / file)


def _with_links(page: Path, source: Path) -> str:
    """The page, with a page or a download behind each link into the repository."""

    def relink(link: re.Match[str]) -> str:
        target = (ROOT / page.parent / link["path"]).resolve()
        if not (target.exists() and target.is_relative_to(ROOT)):
            return link[0]  # Sphinx reports it
        inside = target.relative_to(ROOT)
        if inside == Path("README.md"):
            return f"[{link['label']}](/index.md{link['anchor'] or ''})"
        if target.is_dir():
            has_page = CASES in (inside, inside.parent)
            return f"[{link['label']}](/{inside}/index.md)" if has_page else link["label"]
        (source / inside).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(target, source / inside)
        return link[0]

    return _LINK.sub(relink, (ROOT / page).read_text())


def _contents(caption: str, pages: Iterable[Path]) -> str:
    names = "\n".join(str(page.with_suffix("")) for page in pages)
    return f"```{{toctree}}\n:hidden:\n:caption: {caption}\n\n{names}\n```\n"
