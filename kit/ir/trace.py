"""The IR after each pass.

Most passes work on one function, so a trace stores each as an edit: the lines of the module that
it replaced, and their new text, compressed. Whole modules are rebuilt only when asked for.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, fields
from fnmatch import fnmatchcase
from functools import cached_property
from typing import TYPE_CHECKING, Any, overload

import numpy as np
import zstandard

from kit.core.display import Displayable
from kit.core.errors import KitError, Verdict
from kit.core.language import PLAIN_TEXT, Language
from kit.core.values.arrays import Arrays
from kit.ir.diff import Diff

if TYPE_CHECKING:
    import pandas
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class Edit:
    name: str
    packed: bytes
    scope: str = ""  # the op that the pass ran on; empty for the whole module
    span: tuple[int, int] | None = None  # the lines replaced; None for all
    indent: int = 0
    failed: bool = False
    together_with: tuple[str, ...] = ()  # passes whose changes could not be told from this one's
    options: str = ""  # the pass's own, if the compiler shows them
    shown_before: str = ""  # the replaced lines in the syntax of the new ones, if that is another
    matched: str = ""  # for a rewrite, the op that its pattern matched

    @classmethod
    def of(cls, name: str, text: str) -> "Edit":
        """Return the edit of a pass after which the whole module is `text`."""
        return cls(name, compress(text))

    @property
    def text(self) -> str:
        return zstandard.decompress(self.packed).decode()

    @property
    def replaced(self) -> slice:
        return slice(*self.span) if self.span else slice(None)

    def apply(self, lines: list[str]) -> None:
        margin = " " * self.indent
        lines[self.replaced] = [margin + line for line in self.text.split("\n")]


def compress(text: str) -> bytes:
    return zstandard.compress(text.encode(), 1)


class Snapshot(Displayable):
    """The module after one pass. Snapshot 0 is the input."""

    def __init__(self, trace: "Trace", index: int) -> None:
        self.trace = trace
        self.edit = trace.edits[index]
        self.index = index
        self.name = self.edit.name
        self.scope = self.edit.scope
        self.failed = self.edit.failed
        self.together_with = self.edit.together_with

    @property
    def text(self) -> str:
        """The whole module."""
        return "\n".join(self.trace.lines_at(self.index))

    @property
    def scope_text(self) -> str:
        """The text of only the function, or other op, that the pass ran on."""
        return self.edit.text

    def diff(self) -> Diff:
        """What this pass changed."""
        before = self.trace.lines_at(self.index - 1)[self.edit.replaced]
        return Diff(
            self.edit.shown_before or "\n".join(line[self.edit.indent :] for line in before),
            self.scope_text,
            (f"before {self.name}", f"after {self.name}"),
            self.trace.language,
        )

    def rewrites(self) -> "Trace":
        """This pass step by step: a trace with a snapshot for each pattern that changed the IR."""
        if not self.index or not self.trace.open_pass:
            raise KitError(f"{self!r} is not a pass that can be opened into rewrites.")
        return self.trace.open_pass(self)

    def count(self, op: str) -> int:
        return _total_matching(self.trace.language.count_ops(self.text), op)

    def __repr__(self) -> str:
        where = f" on {self.scope}" if self.scope else ""
        failed = ", failed" if self.failed else ""
        return f"<Snapshot {self.index}: {self.name}{where}{failed}>"


@dataclass(frozen=True, eq=False, repr=False)
class Trace(Displayable, Sequence[Snapshot]):
    """The input, then one snapshot for each pass that changed it, up to any failure."""

    toolchain: str
    backend: str
    edits: Sequence[Edit]
    language: Language = PLAIN_TEXT
    verdict: Verdict = Verdict.COMPILED
    message: str = ""
    stopped_in: str | None = None  # the pass in which a failure, crash or hang was detected
    trailer: str = ""  # what resuming the snapshots needs besides, such as their weights
    inside: str | None = None  # if the snapshots are of rewrites, the pass that made them
    open_pass: "Callable[[Snapshot], Trace] | None" = None  # for `Snapshot.rewrites`

    def __len__(self) -> int:
        return len(self.edits)

    @overload
    def __getitem__(self, index: int) -> Snapshot: ...
    @overload
    def __getitem__(self, index: slice) -> list[Snapshot]: ...
    def __getitem__(self, index: int | slice) -> Snapshot | list[Snapshot]:
        if isinstance(index, slice):
            return [Snapshot(self, i) for i in range(len(self))[index]]
        return Snapshot(self, range(len(self))[index])

    def search(self, text: str) -> list[Snapshot]:
        """The snapshots whose pass name or scope contains `text`."""
        return [s for s in self if text.lower() in f"{s.name} {s.scope}".lower()]

    def after(self, name: str, occurrence: int = 0) -> Snapshot:
        """The snapshot after a pass; `occurrence` picks among the runs that changed the IR."""
        runs = [snapshot for snapshot in self if snapshot.name == name]
        if -len(runs) <= occurrence < len(runs):
            return runs[occurrence]
        similar = list(dict.fromkeys(snapshot.name for snapshot in self.search(name)))[:5]
        advice = f"Try: {', '.join(similar)}." if similar else "Look for it with search()."
        raise KitError(f"{name!r} changed the IR {len(runs)} time(s) in this trace. {advice}")

    def before(self, name: str, occurrence: int = 0) -> Snapshot:
        return self[max(0, self.after(name, occurrence).index - 1)]

    def appears(self, op: str) -> list[Snapshot]:
        """Each snapshot in which the module gains its first `op`. `*` is a wildcard."""
        counts = [0, *self.counts(op)]
        return [
            snapshot
            for snapshot in self
            if counts[snapshot.index + 1] > counts[snapshot.index] == 0
        ]

    def vanishes(self, op: str) -> list[Snapshot]:
        """Each snapshot in which the module loses its last `op`."""
        counts = [0, *self.counts(op)]
        return [
            snapshot
            for snapshot in self
            if counts[snapshot.index] > counts[snapshot.index + 1] == 0
        ]

    def counts(self, op: str) -> list[int]:
        """How many of `op` the module holds in each snapshot."""
        total, totals = 0, []
        for change in self._op_changes:
            total += _total_matching(change, op)
            totals.append(total)
        return totals

    def plot(self, *ops: str) -> "Figure":
        """Plot op counts over the passes; with no names, of the largest dialects."""
        figure: Figure = self._view("plot", ops or self._largest_dialects())
        return figure

    def steps(
        self, *names: str, fixed: "Trace | None" = None, scope: str = "", focus: str | None = None
    ) -> Any:
        """These passes, to step through without a kernel, and to flip to on a `fixed` release.

        Each is its first run on an op whose name has `scope`. `focus` is a regular expression
        for the lines to show.
        """
        return self._view("steps", names, fixed, scope, focus)

    @property
    def passes(self) -> list[Snapshot]:
        return list(self)

    @property
    def frame(self) -> "pandas.DataFrame":
        import pandas

        return pandas.DataFrame(self.to_json()["passes"])

    def to_json(self) -> dict[str, Any]:
        return {
            "toolchain": self.toolchain,
            "backend": self.backend,
            "verdict": self.verdict,
            "message": self.message,
            "stopped_in": self.stopped_in,
            "passes": [
                {"index": s.index, "pass": s.name, "scope": s.scope, "failed": s.failed}
                | ({"op": s.edit.matched} if self.inside else {})
                for s in self
            ],
        }

    def to_stored(self) -> tuple[dict[str, Any], dict[str, Arrays]]:
        """A JSON record and arrays, for the cache."""
        edits = [{**vars(edit), "packed": len(edit.packed)} for edit in self.edits]
        packed = np.frombuffer(b"".join(edit.packed for edit in self.edits), np.uint8)
        record = {field.name: getattr(self, field.name) for field in fields(self)}
        record |= {"edits": edits, "language": vars(self.language), "open_pass": None}
        return record, {"packed": (packed,)}

    @classmethod
    def from_stored(cls, record: dict[str, Any], arrays: dict[str, Arrays]) -> "Trace":
        packed, position, edits = arrays["packed"][0], 0, []
        for stored in record["edits"]:
            start, position = position, position + stored["packed"]
            values = _with_tuples(stored)
            values["packed"] = packed[start:position].tobytes()
            edits.append(Edit(**values))
        language, verdict = Language(**_with_tuples(record["language"])), Verdict(record["verdict"])
        return cls(**{**record, "edits": edits, "language": language, "verdict": verdict})

    def __repr__(self) -> str:
        return f"<Trace: {self.toolchain}, {self.backend}, {len(self)} snapshots, {self.verdict}>"

    def lines_at(self, index: int) -> list[str]:
        """The whole module in that snapshot."""
        lines: list[str] = []
        start = next((i for i in range(index, -1, -1) if self.edits[i].span is None), 0)
        for edit in self.edits[start : index + 1]:
            edit.apply(lines)
        return lines

    def _replaced_texts(self) -> Iterator[tuple[str, Edit]]:
        lines: list[str] = []
        for edit in self.edits:
            yield "\n".join(lines[edit.replaced]), edit
            edit.apply(lines)

    @cached_property
    def _op_changes(self) -> list[Counter[str]]:
        changes = []
        for replaced, edit in self._replaced_texts():
            change = self.language.count_ops(edit.text)
            change.subtract(self.language.count_ops(replaced))
            changes.append(Counter({name: count for name, count in change.items() if count}))
        return changes

    def _largest_dialects(self) -> list[str]:
        created: Counter[str] = Counter()
        for change in self._op_changes:
            for name, count in (+change).items():
                created[name.partition(".")[0] + ".*"] += count
        return [dialect for dialect, _ in created.most_common(6)]


def _total_matching(counts: Counter[str], pattern: str) -> int:
    """Return how many ops have this name; `*` is a wildcard, as in `vm.sub.*`."""
    return sum(count for name, count in counts.items() if fnmatchcase(name, pattern))


def _with_tuples(stored: dict[str, Any]) -> dict[str, Any]:
    return {name: tuple(v) if isinstance(v, list) else v for name, v in stored.items()}
