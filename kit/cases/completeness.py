"""The rules that a case must meet to join the kit's own. docs/cases.md lists the same rules."""

import re
from pathlib import Path

from kit.cases.case import Case, lesson_file
from kit.cases.summary import LAYERS
from kit.compilers.registry import select, select_one
from kit.core.errors import KitError


def shortcomings(case: Case) -> list[str]:
    """What the case lacks, each as an instruction. Nothing is measured."""
    found = []
    for key in ("symptom", "cause"):
        if not getattr(case, key):
            found.append(f"Write its `{key}`.")
    if case.layer not in LAYERS:
        found.append(f"Set `layer` to one of: {', '.join(LAYERS)}.")
    if not case.links and not case.upstream_search:
        found.append(
            "Add the report under `[links]`, or say in `upstream_search` that none exists."
        )
    found += _of_the_record(case)
    for path in sorted(case.folder.iterdir()):
        if path.is_file() and not is_text(path):
            found.append(f"Replace {path.name} with text, or remove it.")
    try:
        lesson_file(case)
    except KitError as error:
        found.append(str(error))
    return found


def _of_the_record(case: Case) -> list[str]:
    if not case.affected:
        return ["Name a release with the bug as `affected`."]
    found = []
    if case.affected not in case.verdicts or not case.verdicts[case.affected].failed:
        found.append(f"Record the failure of {case.affected} under `[verdicts]`.")
    if case.fixed and (case.fixed not in case.verdicts or case.verdicts[case.fixed].failed):
        found.append(f"Record that {case.fixed} works under `[verdicts]`.")
    if case.status == "fixed" and not case.fixed:
        found.append("Name the first release that works as `fixed`.")
    if case.metric and case.affected not in case.ratios:
        found.append(f"Record the CPU, and the ratio of {case.affected}, under `[measured]`.")
    releases = map(str, select(select_one(case.affected).compiler))
    if missing := [release for release in releases if release not in case.verdicts]:
        found.append(f"Record the verdicts of {', '.join(missing)}.")
    return found


def is_text(path: Path) -> bool:
    try:
        # A small binary file can be valid UTF-8, but it will have control characters.
        return not re.search(r"[\x00-\x08]", path.read_text(encoding="utf-8"))
    except UnicodeDecodeError:
        return False
