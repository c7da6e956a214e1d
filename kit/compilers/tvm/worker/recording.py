"""Log each pass as it starts and ends, so that a crash loses nothing before it.

The log is a series of runs: one for each pass or pipeline that a script calls, and the build.
"""

import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import IO, Any

import tvm

# What is done to the module outside any pass, such as setting the Relax functions aside.
BETWEEN_PASSES = "(between passes)"
Functions = dict[str, Any]


@dataclass(frozen=True)
class State:
    """A module at one moment. A pass written in Python may change the module itself."""

    functions: Functions
    text: str


@dataclass
class _Run:
    call: int | None  # None for the build
    parent: "_Run | None"  # the run whose result it starts from
    first: State
    last: State


class Recorder:
    def __init__(
        self,
        log: IO[str],
        with_weights: bool,
        on_snapshot: Callable[[int | None, str, State], None] | None = None,
    ) -> None:
        self._log, self._with_weights, self._on_snapshot = log, with_weights, on_snapshot
        self._runs: list[_Run] = []
        self._printed: tuple[Any, State] | None = None
        # For each running pass, its module; None if that is a scratch module.
        self._running: list[State | None] = []

    def start(self, call: int | None, module: Any) -> Any:
        """Begin a run, and return the instrument for it."""
        state = self._state_of(module)
        parent = self._parent_of(state)
        self._runs.append(_Run(call, parent, state, state))
        self._running.clear()
        self._write("run", call, parent and parent.call)
        if not parent:
            self._snapshot("input", state)
        elif state.text != parent.last.text:
            self._snapshot(BETWEEN_PASSES, state)

        class Hooks:
            run_before_pass = staticmethod(self._enter)
            run_after_pass = staticmethod(self._leave)

        return tvm.instrument.pass_instrument(Hooks)()

    def _parent_of(self, state: State) -> _Run | None:
        """Return the run whose result this module came from.

        A script may try several passes on one module, or transform one that it then drops.
        """
        for is_related in (_are_the_same, _share_a_body):
            for run in reversed(self._runs):
                if is_related(state.functions, run.last.functions):
                    return run
                if is_related(state.functions, run.first.functions):
                    return run.parent
        return None

    def _enter(self, module: Any, info: Any) -> None:
        self._write("enter", str(info.name))
        state = self._state_of(module)
        # A pass may compile a module of its own, as constant folding does.
        outer = self._running[-1] if self._running else state
        self._running.append(state if outer and outer.text == state.text else None)

    def _leave(self, module: Any, info: Any) -> None:
        if before := self._running.pop():
            after, run = self._state_of(module), self._runs[-1]
            if after.text != before.text and after.functions:
                if before.text != run.last.text:
                    self._snapshot(BETWEEN_PASSES, before)
                self._snapshot(str(info.name), after)
            elif after.text == run.last.text:
                run.last = after  # a pass may copy the functions without changing them
            if self._running:
                self._running[-1] = after
        self._write("leave", str(info.name))

    def _state_of(self, module: Any) -> State:
        functions = {name.name_hint: function for name, function in module.functions_items()}
        if self._printed:
            printed, state = self._printed
            if module.same_as(printed) and _are_the_same(functions, state.functions):
                return state
        self._printed = module, State(functions, str(module.script(show_meta=self._with_weights)))
        return self._printed[1]

    def _snapshot(self, name: str, state: State) -> None:
        self._runs[-1].last = state
        self._write("snapshot", name, state.text)
        if self._on_snapshot:
            self._on_snapshot(self._runs[-1].call, name, state)

    def _write(self, kind: str, name: Any, detail: Any = None) -> None:
        print(json.dumps([kind, name, detail]), file=self._log, flush=True)


def _are_the_same(ours: Functions, theirs: Functions) -> bool:
    return ours.keys() == theirs.keys() and all(ours[name].same_as(theirs[name]) for name in ours)


def _share_a_body(ours: Functions, theirs: Functions) -> bool:
    """Whether two modules have a function's body in common.

    A script may change attributes, or pick out functions, between its passes.
    """
    bodies = [function.body for function in theirs.values() if hasattr(function, "body")]
    return any(
        function.body.same_as(body)
        for function in ours.values()
        if hasattr(function, "body")
        for body in bodies
    )
