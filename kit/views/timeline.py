"""A searchable list of passes, with the diff of the chosen one."""

import ipywidgets

from kit.ir.trace import Snapshot, Trace
from kit.views.activity import Activity
from kit.views.diffs import side_by_side
from kit.views.fields import text_field
from kit.views.markup import line, muted, panel
from kit.views.static_output import WithStaticOutput
from kit.views.traces import snapshot_headline, snapshot_view, trace_headline, trace_view

LISTED_ROWS = 8


class Timeline(WithStaticOutput, ipywidgets.VBox):  # type: ignore[misc]
    """A trace runs nothing, so its verdict would contradict a check's: see `with_verdict`."""

    def __init__(self, trace: Trace | None = None, with_verdict: bool = True) -> None:
        self.trace = trace
        self._with_verdict = with_verdict
        self.summary = ipywidgets.HTML()
        hint = "Search by pass name, or by op (vm.sub.f32, linalg.*)"
        self.search = text_field("", "", hint, width="auto")
        self.passes = ipywidgets.Select(rows=LISTED_ROWS, layout={"width": "auto"})
        self.activity = Activity()
        self.view = ipywidgets.HTML()
        self.opener = ipywidgets.Button(layout={"width": "max-content"})
        self._outer: tuple[Trace, int] | None = None  # the pass whose rewrites are on show
        super().__init__(
            [self.summary, self.search, self.passes, self.opener, self.activity, self.view]
        )
        self.opener.on_click(lambda _: self.activity.run(self._open_or_close))
        self.search.observe(self._on_search, "value")
        self.passes.observe(self._on_choice, "value")
        self.show(trace)

    def show(self, trace: Trace | None) -> None:
        self._outer = None
        self._show(trace)

    def _open_or_close(self) -> None:
        if self._outer:
            trace, index = self._outer
            self.search.value = ""
            self.show(trace)
            self.passes.value = index
        elif self.trace and (index := self.passes.value):
            outer, rewrites = (self.trace, index), self.trace[index].rewrites()
            self.search.value, self._outer = "", outer
            self._show(rewrites)
            self.passes.index = min(1, len(rewrites) - 1) if rewrites else None

    def _show(self, trace: Trace | None) -> None:
        self.trace = trace
        if trace is None:
            self.summary.value = ""
        else:
            self.summary.value = panel(trace_headline(trace, self._with_verdict))
        self._on_search()

    def static_html(self) -> str:
        if self.trace is None:
            return ""
        chosen = self.view.value if self.passes.value and not self.trace.inside else ""
        return trace_view(self.trace) + chosen

    def _on_search(self, change: object = None) -> None:
        self.activity.run(self._list_passes)
        self._on_choice()

    def _on_choice(self, change: object = None) -> None:
        self.activity.run(self._show_choice)
        self.update_static_output()

    def _list_passes(self) -> None:
        found = _matching(self.trace, self.search.value.strip()) if self.trace else []
        self.passes.options = [(_label(snapshot), snapshot.index) for snapshot in found]
        if not found:
            self.passes.index = None
        elif self.trace and self.trace.stopped_in:
            self.passes.index = len(found) - 1  # the failure
        else:
            self.passes.index = 0

    def _show_choice(self) -> None:
        index = self.passes.value
        self.opener.description = "Back to the passes" if self._outer else "Open into rewrites"
        self.opener.disabled = not (self._outer or (index and self.trace and self.trace.open_pass))
        if not self.trace:
            self.view.value = ""
        elif index is None:
            self.view.value = panel(line(muted("No pass matches.")))
        elif index == 0:
            self.view.value = snapshot_view(self.trace[0])
        else:
            snapshot = self.trace[int(index)]
            self.view.value = panel(snapshot_headline(snapshot)) + side_by_side(snapshot.diff())


def _label(snapshot: Snapshot) -> str:
    failed = "  FAILED" if snapshot.failed else ""
    return f"{snapshot.index}  {snapshot.name}{failed}  {snapshot.scope}"


def _matching(trace: Trace, query: str) -> list[Snapshot]:
    """The passes whose name has `query` and, if it is an op, those that change its count."""
    found = {snapshot.index for snapshot in trace.search(query)}
    if "." in query:
        counts = [0, *trace.counts(query)]
        found |= {index for index in range(len(trace)) if counts[index] != counts[index + 1]}
    return [snapshot for snapshot in trace if snapshot.index in found]
