"""What one build did with one program."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from kit.core.display import Displayable
from kit.core.errors import Verdict
from kit.core.values.arrays import Arrays, describe

if TYPE_CHECKING:
    from matplotlib.figure import Figure

ARRAY_FIELDS = ("inputs", "outputs", "expected", "mismatches")
UNTESTED_STATUS = 125  # what `git bisect run` reads as "skip"


@dataclass(frozen=True, eq=False, repr=False)
class Outcome(Displayable):
    toolchain: str
    backend: str
    verdict: Verdict
    signature: str | None = None  # which failure this is; equal for the same one
    message: str = ""  # the failure in full, or why the verdict is `compiled` or `untested`
    emulated: bool = False
    notes: tuple[str, ...] = ()
    commands: tuple[str, ...] = ()
    log: str = ""
    reference: str | None = None
    runs: int = 0
    seconds: float = 0
    cached: bool = False
    inputs: Arrays = ()
    outputs: Arrays = ()
    expected: Arrays = ()
    mismatches: Arrays = ()  # per output, True where a value is out of tolerance
    _unrecognised: bool = False

    @property
    def exit_status(self) -> int:
        return UNTESTED_STATUS if self.verdict == Verdict.UNTESTED else int(self.verdict.failed)

    def plot(self, output: int | None = None) -> "Figure":
        """A heat map of the errors; by default, of the first wrong output."""
        from kit.views.plots import error_map

        return error_map(self, output)

    def to_json(self) -> dict[str, Any]:
        hidden = (*ARRAY_FIELDS, "_unrecognised")
        record = {name: value for name, value in vars(self).items() if name not in hidden}
        return {**record, "output_types": [describe(output) for output in self.outputs]}

    @property
    def _at_run_time(self) -> bool:
        return self.verdict.failed and self.runs > 0

    def _recurs_in(self, other: "Outcome") -> bool | None:
        """True if `other` is this failure, False if it works, None if it says nothing of it."""
        if other.verdict.failed:
            return (other.verdict, other.signature) == (self.verdict, self.signature) or None
        # Compiling is proof enough against a compile failure, and running against a runtime one.
        got_past = not self._at_run_time or (self.verdict != Verdict.WRONG and bool(other.outputs))
        return (
            False
            if other.verdict == Verdict.OK or (other.verdict == Verdict.COMPILED and got_past)
            else None
        )

    def __repr__(self) -> str:
        emulated = " (emulated)" if self.emulated else ""
        message = f": {self.message}" if self.message else ""
        return f"{self.toolchain} {self.backend}{emulated}: {self.verdict}{message}"
