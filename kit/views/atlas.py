"""`kit.atlas`: every case at once, with filters, and the explorer on the one that is picked."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import ipywidgets

from kit.cases.case import list_cases
from kit.views import case_charts
from kit.views.activity import Activity
from kit.views.case_charts import Entry
from kit.views.cases import case_view
from kit.views.explorer import Explorer, explore
from kit.views.markup import line, muted, panel
from kit.views.static_output import WithStill

if TYPE_CHECKING:
    import pandas

ALL = "all"


class Chart(WithStill, ipywidgets.HTML):  # type: ignore[misc]
    def _still(self) -> str:
        return str(self.value)


class Atlas(WithStill, ipywidgets.VBox):  # type: ignore[misc]
    """`grid`, `lifetimes` and `layers` can be shown alone. They and `frame` follow the filters."""

    def __init__(self) -> None:
        self._entries = self._shown = [Entry.of(case) for case in list_cases()]
        facets = [_facets(entry) for entry in self._entries]
        self.filters = {}
        for name in ("compiler", "layer", "failure", "status"):
            values = {facet[name] for facet in facets}
            order = case_charts.in_pipeline_order if name == "layer" else sorted
            self.filters[name] = _menu(name.capitalize(), [ALL, *order(values)], "230px")
        self.search = ipywidgets.Text(
            description="Search", placeholder="name, title, cause or pass", continuous_update=False
        )
        self.count, self.about = ipywidgets.HTML(), ipywidgets.HTML()
        self.grid, self.lifetimes, self.layers = Chart(), Chart(), Chart()
        self.case = _menu("Case", [], "auto")
        self.activity = Activity()
        self.explorer: Explorer | None = None
        self._holder = ipywidgets.VBox()
        controls = [*self.filters.values(), self.search]
        pages = [self.grid, self.lifetimes, self.layers]
        pages.append(ipywidgets.VBox([self.case, self.about, self._holder]))
        self.tabs = ipywidgets.Tab(pages, titles=("Grid", "Lifetimes", "Layers", "Explore a case"))
        row = ipywidgets.HBox(controls, layout={"flex_flow": "row wrap"})
        super().__init__([row, self.count, self.activity, self.tabs])
        for control in controls:
            control.observe(self._filter, "value")
        self._filter()
        self.case.observe(self._pick, "value")

    @property
    def frame(self) -> "pandas.DataFrame":
        import pandas

        rows = {
            e.case.name: {**_facets(e), "lifetime": e.lifetime, "bounded": e.bounded}
            for e in self._shown
        }
        columns = [*self.filters, "lifetime", "bounded"]
        return pandas.DataFrame(list(rows.values()), index=list(rows), columns=columns)

    def _matches(self, entry: Entry) -> bool:
        case = entry.case
        words = f"{case.name} {case.title} {case.symptom} {case.cause} {case.guilty_pass or ''}"
        return self.search.value.strip().lower() in words.lower() and all(
            self.filters[name].value in (ALL, value) for name, value in _facets(entry).items()
        )

    def _filter(self, change: object = None) -> None:
        with self.activity.working():
            self._shown = shown = list(filter(self._matches, self._entries))
            said = f"{len(shown)} of {len(self._entries)} cases, as recorded."
            self.count.value = panel(line(muted(said)))
            self.grid.value = case_charts.grid(shown)
            self.lifetimes.value = case_charts.lifetimes(shown)
            self.layers.value = case_charts.layers(shown)
        # Nothing is picked at first, since exploring may download a release.
        options = [(f"{e.case.name}: {e.case.title}", e.case.name) for e in shown]
        self.case.options = [("Pick one to run it live", ""), *options]
        self.case.index = 0

    def _pick(self, change: object = None) -> None:
        self.explorer, self._holder.children, self.about.value = None, (), ""
        if case := next((e.case for e in self._shown if e.case.name == self.case.value), None):
            with self.activity.working():
                self.about.value = case_view(case)
                explorer = explore(case)
                assert isinstance(explorer, Explorer)
                self.explorer, self._holder.children = explorer, (explorer,)

    def _still(self) -> str:
        hint = line(muted("Run this cell in JupyterLab to filter the cases, and to pick one."))
        picked = self.about.value + self.explorer._still() if self.explorer else self.grid.value
        return str(panel(hint) + self.activity.value + picked)


def atlas() -> Atlas:
    """The recorded cases by release, lifetime and layer. Nothing runs until one is picked."""
    return Atlas()


def _facets(entry: Entry) -> dict[str, str]:
    return {
        "compiler": entry.compiler,
        "layer": entry.layer,
        "failure": str(entry.failure),
        "status": entry.case.status,
    }


def _menu(label: str, options: Iterable[str], width: str) -> Any:
    return ipywidgets.Dropdown(description=label, options=list(options), layout={"width": width})
