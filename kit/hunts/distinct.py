"""One of the distinct bugs that a generated hunt's failures come down to."""

from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from kit.core.display import Displayable
from kit.core.errors import Verdict
from kit.core.match import Match
from kit.hunts.finding import Finding


class Occurrence(BaseModel):
    """Which of a hunt's findings a bug showed in."""

    model_config = ConfigDict(frozen=True)

    name: str
    toolchain: str
    config: str
    stamp: str  # so that a failure of an earlier build is not taken for one of the present

    @classmethod
    def of(cls, finding: Finding) -> "Occurrence":
        return cls(**{name: getattr(finding, name) for name in cls.model_fields})


class DistinctBug(BaseModel, Displayable):
    """Failures that look like one bug, and what the triage of one of them found."""

    name: str  # of the program that was reduced
    toolchain: str
    options: dict[str, Any]  # those that the reduced program still needs
    verdict: Verdict
    signature: str | None
    message: str
    emulated: bool
    ops: tuple[str, ...]  # of the reduced program
    folder: Path  # its triage folder
    known: tuple[Match, ...] = ()  # the documented cases that it appears to be
    found_after: float | None = None  # seconds of hunting, until the first of its failures
    failures: tuple[Occurrence, ...] = ()
    # A failure with all the typed ops of one of these is taken for this bug, without reducing it.
    patterns: tuple[tuple[str, ...], ...] = Field(default=(), repr=False)
    is_triaged: bool = False  # otherwise it is only reduced, and the next four are None
    first_bad: str | None = None
    fixed_in: str | None = None
    guilty_pass: str | None = None  # if blame proved one
    blame: str | None = None  # its finding in words
    problem: str | None = None  # why its triage failed, if it did

    @property
    def compiler(self) -> str:
        return self.toolchain.partition("@")[0]

    @property
    def rank(self) -> tuple[object, ...]:
        """The key that sorts first what is most worth reading: unknown, open and silent bugs."""
        severity = self.verdict != Verdict.WRONG, self.verdict != Verdict.CRASH
        return bool(self.known), bool(self.fixed_in), *severity

    @property
    def status(self) -> str:
        """Whether it is known, and whether it is still there, in a few words."""
        if self.known:
            return f"known: {self.known[0].case}"
        if self.problem:
            return f"no known case matches; its triage failed: {self.problem}"
        if not self.is_triaged:
            return "no known case matches; reduced, and not yet bisected or blamed"
        fixed = f"fixed in {self.fixed_in}" if self.fixed_in else "no later release works"
        return f"no known case matches; first seen in {self.first_bad}, {fixed}"

    def to_json(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude={"patterns"})

    def __repr__(self) -> str:
        emulated = " (emulated)" if self.emulated else ""
        where = f"{self.toolchain} {self.options['backend']}"
        return f"{', '.join(self.ops)} on {where}: {self.verdict}{emulated}; {self.status}"

    __str__ = __repr__
