"""Log each pass as it starts and ends, so that a crash loses nothing before it."""

import json
from typing import IO, Any

import tvm

# What TVM does to the module outside any pass, such as setting the Relax functions aside.
BETWEEN_PASSES = "(between passes)"


class Recorder:
    def __init__(self, log: IO[str], module: Any, with_weights: bool) -> None:
        self._log, self._with_weights = log, with_weights
        self._module, self._text = module, module.script(show_meta=self._with_weights)
        self._logged = self._text
        # For each running pass, the text of its module; None if that is a scratch module.
        self._running: list[str | None] = []
        self._write("snapshot", "input", self._text)

    def instrument(self) -> Any:
        class Hooks:
            run_before_pass = staticmethod(self._enter)
            run_after_pass = staticmethod(self._leave)

        return tvm.instrument.pass_instrument(Hooks)()

    def _enter(self, module: Any, info: Any) -> None:
        self._write("enter", info.name)
        text = self._print(module)
        # A pass may compile a module of its own, as constant folding does.
        on_the_way = not self._running or text == self._running[-1]
        self._running.append(text if on_the_way else None)

    def _leave(self, module: Any, info: Any) -> None:
        if (before := self._running.pop()) is not None:
            after = self._print(module)
            if after != before and len(module.functions):
                if before != self._logged:
                    self._write("snapshot", BETWEEN_PASSES, before)
                self._write("snapshot", info.name, after)
                self._logged = after
            if self._running:
                self._running[-1] = after
        self._write("leave", info.name)

    def _print(self, module: Any) -> str:
        if not module.same_as(self._module):
            self._module, self._text = module, module.script(show_meta=self._with_weights)
        return str(self._text)

    def _write(self, kind: str, name: str, text: str = "") -> None:
        print(json.dumps([kind, str(name), text]), file=self._log, flush=True)
