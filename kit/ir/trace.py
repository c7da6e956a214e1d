"""The IR after each pass.

Most passes work on one function, so a trace stores each as an edit: the lines of the module that
it replaced, and their new text, compressed. Whole modules are rebuilt only when asked for.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, overload

import zstandard

from kit.core.display import Displayable
from kit.core.errors import KitError, Verdict
from kit.ir.diff import Diff
from kit.ir.ops import count_ops, total_matching

if TYPE_CHECKING:
    import pandas
    from matplotlib.figure import Figure

    from kit.views.steps import Steps


@dataclass(frozen=True)
class Edit:
    name: str
    packed: bytes
    scope: str = ""  # the op that the pass ran on; empty for the whole module
    span: tuple[int, int] | None = None  # the lines replaced; None for all
    indent: int = 0
    failed: bool = False
    together_with: tuple[str, ...] = ()  # passes whose changes could not be told from this one's

    @property
    def text(self) -> str:
        return zstandard.decompress(self.packed).decode()

    def apply(self, lines: list[str]) -> None:
        margin = " " * self.indent
        lines[slice(*self.span or (None,))] = [margin + line for line in self.text.split("\n")]


def compress(text: str) -> bytes:
    return zstandard.compress(text.encode(), 1)


class Snapshot(Displayable):
    """The module after one pass. Snapshot 0 is the input."""

    def __init__(self, trace: "Trace", index: int) -> None:
        self._trace = trace
        self._edit = trace._edits[index]
        self.index = index
        self.name = self._edit.name
        self.scope = self._edit.scope
        self.failed = self._edit.failed
        self.together_with = self._edit.together_with

    @property
    def text(self) -> str:
        """The whole module."""
        return "\n".join(self._trace._lines(self.index))

    @property
    def scope_text(self) -> str:
        """Only the function, or other op, that the pass ran on."""
        return self._edit.text

    def diff(self) -> Diff:
        """What this pass changed."""
        before = self._trace._lines(self.index - 1)[slice(*self._edit.span or (None,))]
        return Diff(
            "\n".join(line[self._edit.indent :] for line in before),
            self.scope_text,
            (f"before {self.name}", f"after {self.name}"),
            self._trace._language,
        )

    def count(self, op: str) -> int:
        return total_matching(count_ops(self.text, self._trace._language), op)

    def __repr__(self) -> str:
        where = f" on {self.scope}" if self.scope else ""
        return f"<Snapshot {self.index}: {self.name}{where}{', failed' * self.failed}>"


@dataclass(frozen=True, eq=False, repr=False)
class Trace(Displayable, Sequence[Snapshot]):
    """The input, then one snapshot for each pass that changed it, up to any failure."""

    toolchain: str
    backend: str
    _edits: Sequence[Edit]
    _language: str = "mlir"
    verdict: Verdict = Verdict.COMPILED
    message: str = ""
    stopped_in: str | None = None  # the pass in which a failure, crash or hang was detected
    _trailer: str = ""  # weights that the snapshots refer to; kept only for resuming them

    def __len__(self) -> int:
        return len(self._edits)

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
            total += total_matching(change, op)
            totals.append(total)
        return totals

    def plot(self, *ops: str) -> "Figure":
        """Op counts over the passes; with no names, the largest dialects."""
        from kit.views.plots import op_counts

        return op_counts(self, ops or self._largest_dialects())

    def steps(
        self, *names: str, fixed: "Trace | None" = None, scope: str = "", focus: str | None = None
    ) -> "Steps":
        """These passes, to step through without a kernel, and to flip to on a `fixed` release.

        Each is its first run on an op whose name has `scope`. `focus` is a regular expression
        for the lines to show.
        """
        from kit.views.steps import Steps

        return Steps([self] if fixed is None else [self, fixed], names, scope, focus)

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
                for s in self
            ],
        }

    def __repr__(self) -> str:
        return f"<Trace: {self.toolchain}, {self.backend}, {len(self)} snapshots, {self.verdict}>"

    def _lines(self, index: int) -> list[str]:
        lines: list[str] = []
        start = next((i for i in range(index, -1, -1) if self._edits[i].span is None), 0)
        for edit in self._edits[start : index + 1]:
            edit.apply(lines)
        return lines

    def _replaced_texts(self) -> Iterator[tuple[str, Edit]]:
        lines: list[str] = []
        for edit in self._edits:
            yield "\n".join(lines[slice(*edit.span or (None,))]), edit
            edit.apply(lines)

    @cached_property
    def _op_changes(self) -> list[Counter[str]]:
        changes = []
        for replaced, edit in self._replaced_texts():
            change = count_ops(edit.text, self._language)
            change.subtract(count_ops(replaced, self._language))
            changes.append(Counter({name: count for name, count in change.items() if count}))
        return changes

    def _largest_dialects(self) -> list[str]:
        created: Counter[str] = Counter()
        for change in self._op_changes:
            for name, count in (+change).items():
                created[name.partition(".")[0] + ".*"] += count
        return [dialect for dialect, _ in created.most_common(6)]
