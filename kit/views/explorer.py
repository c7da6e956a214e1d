"""`kit.explore`: choose a release and options, and see what happens."""

import base64
import functools
import shlex
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import ipywidgets

from kit.analysis.check.check import check
from kit.analysis.trace import trace
from kit.cases.case import Case
from kit.compilers.registry import DEFAULT_TOOLCHAIN, configure, select_one
from kit.core.errors import KitError
from kit.core.options import Options
from kit.core.outcome import Outcome
from kit.core.program import Program
from kit.ir.trace import Trace
from kit.views import outcomes, plots
from kit.views.activity import Activity
from kit.views.controls import Controls
from kit.views.markup import line, muted, panel
from kit.views.static_output import WithStill
from kit.views.timeline import Timeline

Subject = Program | Case | Callable[..., Program]
TABS = ("Values", "Error map", "Diagnostics", "Passes")


class Explorer(WithStill, ipywidgets.VBox):  # type: ignore[misc]
    """`outcome` is the result now on show, or None after a failure."""

    def __init__(
        self, subject: Subject, on: str, options: dict[str, Any], vary: Mapping[str, Sequence[Any]]
    ) -> None:
        self._subject = functools.cache(subject) if callable(subject) else subject
        backend = options.pop("backend")
        self._options = dict(options)
        del options["cache"]  # it is no part of a config
        self.outcome: Outcome | None = None
        first = self._program(on, {name: values[0] for name, values in vary.items()})
        self.controls = Controls(
            on, first.format, Options.of({**options, "backend": backend}), vary
        )
        self.activity = Activity()
        self.verdict, self.values, self.error_map, self.diagnostics = (
            ipywidgets.HTML() for _ in range(4)
        )
        self.timeline = Timeline()
        pages = [self.values, self.error_map, self.diagnostics, self.timeline]
        self.tabs = ipywidgets.Tab(pages, titles=TABS)
        super().__init__([self.controls, self.activity, self.verdict, self.tabs])
        if isinstance(subject, Case):
            self.controls.release.observe(self._follow_case_flags, "value")
        self.controls.on_change(self._check)
        self.tabs.observe(self._trace_if_shown, "selected_index")
        self._check()

    def _program(self, on: str, parameters: Mapping[str, Any]) -> Program:
        subject = self._subject
        program = subject.program(on) if isinstance(subject, Case) else subject
        program = program(**parameters) if callable(program) else program
        if not isinstance(program, Program):
            raise KitError(
                "explore takes a Program, a Case, a Trace, or a function that makes a Program."
            )
        return program

    def _ask(self, verb: Callable[..., Any]) -> Any:
        chosen = self.controls.chosen()
        parameters = {name: menu.value for name, menu in self.controls.parameters.items()}
        return verb(self._program(chosen["on"], parameters), **{**self._options, **chosen})

    def _follow_case_flags(self, change: Any) -> None:
        """Respell a case's flags for the new release, unless the user has edited them."""
        assert isinstance(self._subject, Case)
        options = (self._subject.options(release) for release in (change.old, change.new))
        old, new = (shlex.join(each.get("flags", ())) for each in options)
        if self.controls.flags.value == old:
            self.controls.set_quietly(self.controls.flags, new)

    def _check(self) -> None:
        # Cleared first, so that an old result is never shown under new choices.
        self.outcome = None
        self.timeline.show(None)
        for page in (self.verdict, self.values, self.error_map, self.diagnostics):
            page.value = ""
        with self.activity.working():
            self._show(self._ask(check))
        self._trace_if_shown()

    def _show(self, outcome: Outcome) -> None:
        self.outcome = outcome
        self.verdict.value = panel(outcomes.headline(outcome))
        self.values.value = panel(outcomes.values(outcome) or line(muted("There are no values.")))
        self.error_map.value = _error_map(outcome)
        log = outcomes.diagnostics(outcome) or line(muted("The tools printed nothing."))
        self.diagnostics.value = panel(
            log, line("The same without the kit:"), outcomes.commands(outcome)
        )

    def _trace_if_shown(self, change: object = None) -> None:
        """Tracing is slower than checking, so it waits until its tab is open."""
        shown = self.tabs.selected_index == TABS.index("Passes")
        if shown and self.outcome and self.timeline.trace is None:
            with self.activity.working():
                self.timeline.show(self._ask(trace))

    def _still(self) -> str:
        hint = line(muted("Run this cell in JupyterLab to choose the release, backend and flags."))
        return str(panel(hint) + self.activity.value + self.verdict.value + self.values.value)


def explore(
    subject: Subject | Trace,
    on: str | None = None,
    backend: str | None = None,
    *,
    vary: Mapping[str, Sequence[Any]] | None = None,
    cache: bool = True,
    **options: Any,
) -> Explorer | Timeline:
    """Widgets for a program, a case or a trace.

    For a function that makes a program, `vary` gives the values to offer for each argument.
    """
    if isinstance(subject, Trace):
        return Timeline(subject)
    if vary and not (callable(subject) and all(map(len, vary.values()))):
        raise KitError("vary needs a function that makes the program, and values for each name.")
    settings: dict[str, Any] = {}
    if isinstance(subject, Case):
        on = on or subject.affected
        settings = subject.options(on)
    setup = configure(
        select_one(on or DEFAULT_TOOLCHAIN),
        backend or settings.pop("backend", None),
        {**settings, **options},
    )
    settings = {**setup.options.as_keywords(), "cache": cache}
    return Explorer(subject, str(select_one(on or DEFAULT_TOOLCHAIN)), settings, vary or {})


def _error_map(outcome: Outcome) -> str:
    images = []
    for index in plots.comparable_outputs(outcome)[:4]:
        data = base64.b64encode(plots.error_map(outcome, index)._repr_png_()).decode()
        images.append(
            f'<img alt="Heat map of the errors in output {index}" style="max-width:100%" '
            f'src="data:image/png;base64,{data}">'
        )
    return panel(*images or [line(muted("There is no output with a reference of the same shape."))])
