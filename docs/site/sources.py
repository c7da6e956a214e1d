"""Gather the site's sources, laid out as in the repository so that relative links still work."""

import re
import shutil
from collections.abc import Iterable, Sequence
from pathlib import Path

from case_pages import case_page, index_page

from kit.cases.case import Case

ROOT = Path(__file__).resolve().parents[2]
CASES = Path("data/cases")
_LINK = re.compile(r"\[(?P<label>[^\]\n]*)\]\((?P<path>[\w./-]+)(?P<anchor>#[\w-]*)?\)")
_CLUTTER = shutil.ignore_patterns(".*", "__pycache__", "site")


def gather(folder: Path, cases: Sequence[Case]) -> list[Path]:
    """Fill `folder`, and return the pages among its files."""
    for name in ("docs", "notebooks"):
        shutil.copytree(ROOT / name, folder / name, ignore=_CLUTTER)
    lessons = sorted(path.relative_to(ROOT) for path in ROOT.glob("notebooks/*.ipynb"))
    readme = (ROOT / "README.md").read_text()
    # In the order in which the README first names them in a table, then the rest.
    manual = sorted(
        (path.relative_to(ROOT) for path in ROOT.glob("docs/*.md")),
        key=lambda path: (readme.find(f"]({path}) |") % (len(readme) + 1), path),
    )
    pages = {path: _with_links(path, folder) for path in manual}
    pages[Path("index.md")] = "\n".join(
        [
            _with_links(Path("README.md"), folder),
            _contents("Notebooks", lessons),
            _contents("Cases", [CASES / "index.md"]),
            _contents("Manual", manual),
        ]
    )
    pages[CASES / "index.md"] = index_page(cases)
    for case in cases:
        shutil.copytree(case.folder, folder / CASES / case.name, dirs_exist_ok=True)
        pages[CASES / case.name / "index.md"] = case_page(case)
    for path, content in pages.items():
        (folder / path).write_text(content)
    return [*lessons, *pages]


def _with_links(page: Path, folder: Path) -> str:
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
        (folder / inside).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(target, folder / inside)
        return link[0]

    return _LINK.sub(relink, (ROOT / page).read_text())


def _contents(caption: str, pages: Iterable[Path]) -> str:
    names = "\n".join(str(page.with_suffix("")) for page in pages)
    return f"```{{toctree}}\n:hidden:\n:caption: {caption}\n\n{names}\n```\n"
