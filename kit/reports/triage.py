"""From a broken model to a folder that is ready to send."""

import contextlib
import os
import shutil
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from kit.analysis.bisect.good import named_good
from kit.analysis.bisect.result import Bisection
from kit.analysis.bisect.search import bisect, bisect_bug
from kit.analysis.blame.result import Blame
from kit.analysis.blame.search import assign_blame
from kit.analysis.check.bug import Bug
from kit.analysis.check.check import run_check
from kit.analysis.check.interesting import Interesting, predicate_for
from kit.analysis.reduce.result import Reduction
from kit.analysis.reduce.search import Reducer
from kit.analysis.request import as_requested
from kit.cases.case import CASE_FILE
from kit.cases.known.search import matches_of_triage
from kit.compilers.registry import configure, select, select_one
from kit.core import saved_files
from kit.core.display import Displayable
from kit.core.errors import KitError
from kit.core.match import Match
from kit.core.outcome import Outcome
from kit.core.program import Program
from kit.core.progress import progress
from kit.reports.findings import Findings
from kit.reports.folder import TriageFolder


@dataclass(frozen=True, repr=False)
class Triage(Displayable):
    folder: Path
    reduction: Reduction
    bisection: Bisection  # of the reduced program, as is the blame
    blame: Blame
    original_on_fixed: Outcome | None  # whether that release mends the whole program too
    known: tuple[Match, ...] = ()  # the documented cases that it appears to be

    def to_json(self) -> dict[str, Any]:
        return {
            "folder": str(self.folder),
            "reduce": self.reduction.to_json(),
            "bisect": self.bisection.to_json(),
            "blame": self.blame.to_json(),
            "original_on_fixed": self.original_on_fixed and self.original_on_fixed.to_json(),
            "known": [match.to_json() for match in self.known],
        }

    def __repr__(self) -> str:
        lines = [*map(repr, (self.reduction, self.bisection, self.blame))]
        if self.original_on_fixed:
            lines.append(f"The whole program on {self.original_on_fixed!r}.")
        lines += [f"It looks like the known case {match!r}." for match in self.known]
        if not self.known:
            lines.append("No known case matches.")
        return "\n".join([*lines, f"Written to {self.folder}."])


def triage(
    program: Program,
    output: str | os.PathLike[str],
    on: str | None = None,
    backend: str | None = None,
    *,
    good: str | None = None,
    interesting: Interesting = None,
    overwrite: bool = False,
    execute: bool = True,
    cache: bool = True,
    **options: Any,
) -> Triage:
    """Reduce, bisect and blame, and write the results to the folder `output`.

    If `on` is absent or names several releases, the newest failure among them is the subject.
    The folder is written after every step, so an interrupt leaves the best so far.
    """
    folder = Path(output).expanduser()
    holds_earlier_triage = _require_usable(folder, overwrite)
    predicate = predicate_for(interesting)
    with progress("Triage") as report:
        if not on or len(select(on)) > 1:
            history = bisect(program, on, backend, interesting=interesting, cache=cache, **options)
            if not (on := history.last_bad):
                raise KitError(
                    f"There is nothing to triage. {history!r} Check the backend and flags."
                )
        program, backend, options = as_requested(program, backend, options)
        setup = configure(select_one(on), backend, options, cache)
        outcome = run_check(program, setup)
        if not (bug := Bug.seen_in(program, setup, outcome, predicate)):
            what = "it is not interesting, as " if interesting else ""
            raise KitError(
                f"There is nothing to triage: {what}{outcome!r}. "
                "Without --on, all releases are searched."
            )
        finisher = named_good(bug, good) if good else None

        # An earlier triage stays whole until this one is.
        draft = folder
        if holds_earlier_triage:
            draft = Path(tempfile.mkdtemp(dir=folder, prefix="unfinished-"))

        def save_draft(reduction: Reduction) -> None:
            TriageFolder(draft, Findings(reducer.bug.setup, reduction)).write()

        # Reducing comes first, because every later probe is then of a tiny program.
        reducer = Reducer(bug, finisher, report, save_draft)
        with _saying_where_on_interrupt(draft):
            findings = Findings(setup, reducer.run())
            if findings.reduction.interrupted:
                raise KeyboardInterrupt
            small = reducer.bug
            bisection = bisect_bug(small)
            findings = replace(findings, setup=small.setup, bisection=bisection)
            TriageFolder(draft, findings).write()
            blame = assign_blame(small, reducer.good if good else None, True, report)
            known = tuple(matches_of_triage(small, blame.proved_pass))
            files = TriageFolder(folder, replace(findings, blame=blame, known=known))
            files.write()
        if draft != folder:
            shutil.rmtree(draft)

        with _saying_where_on_interrupt(folder):
            whole = None
            if bisection.fixed_in:
                whole = run_check(program, setup.on(select_one(bisection.fixed_in)))
            if execute:
                report("running the notebook")
                files.execute()
    return Triage(folder, findings.reduction, bisection, blame, whole, known)


def _require_usable(folder: Path, overwrite: bool) -> bool:
    """Whether an earlier triage is there to replace. Raises if the folder cannot be used."""
    saved_files.require_writable(folder)
    if not folder.exists() or not any(folder.iterdir()):
        return False
    if not overwrite:
        raise KitError(f"{folder} is not empty. Choose another folder, or pass --overwrite.")
    if not (folder / CASE_FILE).is_file():
        raise KitError(
            f"{folder} is not a triage folder, so it is not overwritten. Choose another."
        )
    return True


@contextlib.contextmanager
def _saying_where_on_interrupt(folder: Path) -> Iterator[None]:
    try:
        yield
    except BaseException as stop:
        stop.add_note(f"What was found so far is in {folder}.")
        raise
