"""Where each thing is in the site. Paths are relative to its root, as in the repository."""

import re
import zlib
from os.path import relpath
from pathlib import Path
from urllib.parse import quote

from kit.cases.case import Case, lesson_file

ROOT = Path(__file__).resolve().parents[2]
CASES = Path("data/cases")
LESSONS = Path("notebooks")
LINK_TARGETS = "link-targets.json"  # among the sources: the page that each name should link to


def case_folder(case: Case) -> Path:
    """Named after the case, unless Sphinx or a browser would misread that name."""
    plain = re.sub(r"[^A-Za-z0-9_-]+", "-", case.name)
    if plain != case.name:
        plain += f"-{zlib.crc32(case.name.encode()):08x}"  # two names may differ only in the rest
    return CASES / plain


def case_page(case: Case) -> Path:
    return case_folder(case) / "index.md"


def lesson_page(case: Case) -> Path | None:
    file = lesson_file(case)
    if file is None:
        return None
    if file.parent == case.folder:
        return case_folder(case) / "lesson.ipynb"
    return LESSONS / file.name


def url_of(page: Path, start: Path = Path()) -> str:
    """The address of a built page, from the folder `start`."""
    return quote(relpath(page.with_suffix(".html"), start))
