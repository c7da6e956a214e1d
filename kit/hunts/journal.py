"""A hunt's folder: `hunt.json` says what was hunted, and `results.jsonl` grows by a line a check.

Each line is one write, so a hunt that is killed loses only the checks that were running.
"""

import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from kit.core.errors import KitError, Verdict
from kit.core.outcome import Stage
from kit.hunts.finding import Finding, Question
from kit.hunts.suite import Suite

FORMAT = 1
HEADER, RESULTS = "hunt.json", "results.jsonl"


class _Header(BaseModel):
    format: int
    conformance: str | None = None  # the version of onnx whose cases these are
    models: str | None = None  # or a folder, relative to this one


class _Line(BaseModel):
    name: str
    operator: str | None = None
    toolchain: str
    options: dict[str, Any]
    verdict: Verdict
    signature: str | None = None
    message: str = ""
    notes: tuple[str, ...] = ()
    emulated: bool = False
    stamp: str = ""
    ended_in: Stage | None = None
    measurement: dict[str, Any] | None = None
    ratio: float | None = None


class Journal:
    def __init__(self, folder: Path) -> None:
        """Open one that exists."""
        self.folder = folder
        try:
            header = _Header.model_validate_json((folder / HEADER).read_text(encoding="utf-8-sig"))
        except (OSError, ValueError) as error:
            raise KitError(
                f"{folder} has no readable {HEADER}. Name a folder that `kit hunt -o` wrote."
            ) from error
        if header.format > FORMAT:
            raise KitError(f"{folder} has format {header.format}, not {FORMAT}. Upgrade the kit.")
        models = None if header.models is None else (folder.resolve() / header.models).resolve()
        self.suite = Suite(models, header.conformance)

    @classmethod
    def of(cls, suite: Suite, folder: Path) -> "Journal":
        """Go on with the one in that folder, or start it."""
        if (folder / HEADER).exists():
            journal = cls(folder)
            if (stored := journal.suite) == suite:
                return journal
            moved = suite.models and stored.models and not stored.models.exists()
            if not moved:
                raise KitError(f"{folder} holds a hunt of {stored}. Name another folder with -o.")
        elif (folder / RESULTS).exists():
            raise KitError(f"{folder} has a {RESULTS} of its own. Name another folder with -o.")
        models = os.path.relpath(suite.models, folder.resolve()) if suite.models else None
        header = _Header(format=FORMAT, conformance=suite.conformance, models=models)
        try:
            folder.mkdir(parents=True, exist_ok=True)
            draft = folder / f".{HEADER}.{os.getpid()}"
            draft.write_text(header.model_dump_json(exclude_none=True) + "\n", encoding="utf-8")
            draft.replace(folder / HEADER)
        except OSError as error:
            raise _unwritable(folder, error) from error
        return cls(folder)

    def read(self) -> dict[Question, Finding]:
        return {finding.question: finding for finding in self._findings()}

    def add(self, finding: Finding) -> None:
        fields = {name: getattr(finding, name) for name in _Line.model_fields}
        line = json.dumps(_Line.model_construct(**fields).model_dump(exclude_defaults=True))
        try:
            with open(self.folder / RESULTS, "a+b") as file:
                size = file.tell()
                if size and os.pread(file.fileno(), 1, size - 1) != b"\n":
                    line = "\n" + line  # a kill cut the last line short
                file.write(line.encode() + b"\n")
        except OSError as error:
            raise _unwritable(self.folder, error) from error

    def _findings(self) -> Iterator[Finding]:
        if not (self.folder / RESULTS).exists():
            return
        with open(self.folder / RESULTS, encoding="utf-8-sig", errors="replace") as lines:
            for text in lines:
                try:
                    fields = dict(_Line.model_validate_json(text))
                except ValidationError:  # cut short by a kill; that check is done again
                    continue
                yield Finding(suite=self.suite, **fields)


def _unwritable(folder: Path, error: OSError) -> KitError:
    return KitError(
        f"Cannot write the hunt's results to {folder}: {error.strerror}. "
        "Free some space, or name another folder with -o."
    )
