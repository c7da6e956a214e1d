"""From a broken model to a folder that is ready to send."""

import os
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Unpack

from kit.analysis.bisect.good import Setup, named_witness
from kit.analysis.bisect.search import Bisection, bisect, bisect_releases
from kit.analysis.blame.search import Blame, assign_blame
from kit.analysis.reduce.result import Reduction
from kit.analysis.reduce.search import Reducer
from kit.cases.case import CASE_FILE
from kit.compilers.registry import DEFAULT_BACKEND, configure, select, select_one
from kit.core.display import Displayable
from kit.core.errors import KitError
from kit.core.options import Options
from kit.core.outcome import Outcome
from kit.core.program import Program
from kit.core.progress import progress
from kit.reports.folder import TriageFolder


@dataclass(frozen=True, repr=False)
class Triage(Displayable):
    folder: Path
    reduction: Reduction
    bisection: Bisection  # of the reduced program, as is the blame
    blame: Blame
    original_on_fixed: Outcome | None  # whether that release mends the whole program too

    def to_json(self) -> dict[str, Any]:
        return {
            "folder": str(self.folder),
            "reduce": self.reduction.to_json(),
            "bisect": self.bisection.to_json(),
            "blame": self.blame.to_json(),
            "original_on_fixed": self.original_on_fixed and self.original_on_fixed.to_json(),
        }

    def __repr__(self) -> str:
        lines = [*map(repr, (self.reduction, self.bisection, self.blame))]
        lines += [f"The whole program on {self.original_on_fixed!r}."] * bool(
            self.original_on_fixed
        )
        return "\n".join([*lines, f"Written to {self.folder}."])


def triage(
    program: Program,
    output: str | os.PathLike[str],
    on: str | None = None,
    backend: str = DEFAULT_BACKEND,
    *,
    good: str | None = None,
    overwrite: bool = False,
    execute: bool = True,
    cache: bool = True,
    **options: Unpack[Options],
) -> Triage:
    """Reduce, bisect and blame, and write the results to the folder `output`.

    If `on` is absent or names several releases, the newest failure among them is the subject.
    """
    folder = Path(output).expanduser()
    _require_writable(folder, overwrite)
    with progress("Triage") as report:
        if not on or len(select(on)) > 1:
            history = bisect(program, on, backend, cache=cache, **options)
            if not (on := history.last_bad):
                raise KitError(
                    f"There is nothing to triage. {history!r} Check the backend and flags."
                )
        bad = Setup(select_one(on), configure(select_one(on), backend, options), cache)
        failure = bad.check(program)
        if not failure.verdict.failed:
            raise KitError(
                f"There is nothing to triage: {failure!r}. Without --on, all releases are searched."
            )
        witness = named_witness(program, bad, failure, good) if good else None
        # Reducing comes first, because every later probe is then of a tiny program.
        reducer = Reducer(program, bad, failure, witness, report)
        reduction = reducer.run()
        small, small_bad = reduction.program, reducer.bad
        if reduction.interrupted:
            _keep_partial(folder, reduction)
        releases = [*select(bad.toolchain.compiler), bad.toolchain]
        bisection = bisect_releases(small, releases, small_bad.config, bad.toolchain, cache)
        finisher = reducer.witness if good else None
        blame = assign_blame(small, small_bad, reduction.outcome, finisher, True, report)
        fixed = bisection.fixed_in
        whole = Setup(select_one(fixed), bad.config, cache).check(program) if fixed else None
        report("writing the folder")
        # Built beside its place and then moved, so that a failure leaves the old one whole.
        with tempfile.TemporaryDirectory(dir=folder.absolute().parent, prefix=".kit-") as scratch:
            staged = Path(scratch, "new", folder.resolve().name)
            files = TriageFolder(staged, small_bad, reduction, bisection, blame)
            files.write()
            if execute:
                report("running the notebook")
                files.execute()
            _require_writable(folder, overwrite)
            _move_into(staged, folder)
    return Triage(folder, reduction, bisection, blame, whole)


def _require_writable(folder: Path, overwrite: bool) -> None:
    try:
        folder.absolute().parent.mkdir(parents=True, exist_ok=True)
        taken = folder.exists() and any(folder.iterdir())
    except OSError as error:
        raise KitError(
            f"Cannot write to {folder}: {error.strerror}. Choose another folder."
        ) from error
    if taken and not overwrite:
        raise KitError(f"{folder} is not empty. Choose another folder, or pass --overwrite.")
    if taken and not (folder / CASE_FILE).is_file():
        raise KitError(
            f"{folder} is not a triage folder, so it is not overwritten. Choose another."
        )


def _move_into(staged: Path, folder: Path) -> None:
    """Replace an earlier triage's files, and leave whatever else the user keeps there."""
    folder.mkdir(exist_ok=True)
    for pattern in ("input_[0-9]*", "expected_[0-9]*", "converted_[0-9]*"):
        for stale in folder.glob(pattern):
            stale.unlink()
    for file in staged.iterdir():
        file.replace(folder / file.name)


def _keep_partial(folder: Path, reduction: Reduction) -> None:
    if not folder.exists() or not any(folder.iterdir()):
        reduction.save(folder / reduction.program._filename)
    raise KeyboardInterrupt
