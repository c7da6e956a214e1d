"""A searchable list of passes, with the diff of the chosen one."""

import ipywidgets

from kit.ir.trace import Snapshot, Trace
from kit.views.activity import Activity
from kit.views.diffs import side_by_side
from kit.views.markup import line, muted, panel
from kit.views.static_output import WithStill
from kit.views.traces import snapshot_headline, snapshot_view, trace_headline, trace_view

FULL_WIDTH = {"width": "auto"}


class Timeline(WithStill, ipywidgets.VBox):  # type: ignore[misc]
    def __init__(self, trace: Trace | None = None) -> None:
        self.trace = trace
        self.summary = ipywidgets.HTML()
        self.search = ipywidgets.Text(
            placeholder="Search by pass name, or by op (vm.sub.f32, linalg.*)",
            continuous_update=False,
            layout=FULL_WIDTH,
        )
        self.passes = ipywidgets.Select(rows=8, layout=FULL_WIDTH)
        self.activity = Activity()
        self.view = ipywidgets.HTML()
        super().__init__([self.summary, self.search, self.passes, self.activity, self.view])
        self.search.observe(self._list_passes, "value")
        self.passes.observe(self._show_choice, "value")
        self.show(trace)

    def show(self, trace: Trace | None) -> None:
        self.trace = trace
        self.summary.value = "" if trace is None else panel(trace_headline(trace))
        self._list_passes()

    def _list_passes(self, change: object = None) -> None:
        with self.activity.working():
            found = _matching(self.trace, self.search.value.strip()) if self.trace else []
            self.passes.options = [
                (f"{s.index}  {s.name}{'  FAILED' * s.failed}  {s.scope}", s.index) for s in found
            ]
            failed = bool(found and self.trace and self.trace.stopped_in)
            self.passes.index = (len(found) - 1 if failed else 0) if found else None
        self._show_choice()

    def _show_choice(self, change: object = None) -> None:
        with self.activity.working():
            index = self.passes.value
            if not self.trace or index is None:
                self.view.value = panel(line(muted("No pass matches."))) if self.trace else ""
            elif index == 0:
                self.view.value = snapshot_view(self.trace[0])
            else:
                snapshot = self.trace[int(index)]
                self.view.value = panel(snapshot_headline(snapshot)) + side_by_side(snapshot.diff())

    def _still(self) -> str:
        return "" if self.trace is None else trace_view(self.trace)


def _matching(trace: Trace, query: str) -> list[Snapshot]:
    """The passes named so, and those that change how many of such an op there are."""
    named = {snapshot.index for snapshot in trace.search(query)}
    counts = [0, *trace.counts(query)] if "." in query else [0] * (len(trace) + 1)
    return [s for s in trace if s.index in named or counts[s.index] != counts[s.index + 1]]
