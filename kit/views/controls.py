"""The explorer's choices."""

import shlex
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import ipywidgets

from kit.compilers.registry import all_backends, compilers_taking, select
from kit.core.errors import KitError
from kit.core.options import DATA_TILING, OPT_LEVELS, Options


class Controls(ipywidgets.VBox):  # type: ignore[misc]
    def __init__(
        self, on: str, program_format: str, config: Options, vary: Mapping[str, Sequence[Any]]
    ) -> None:
        toolchains = select([*(c.name for c in compilers_taking(program_format)), on, "iree@local"])
        names = [str(toolchain) for toolchain in sorted(toolchains, key=lambda t: t.order)]
        self.release = _menu("Release", names, on)
        self.backend = _menu("Backend", all_backends(), config.backend)
        self.opt_level = _menu("Opt level", ("default", *OPT_LEVELS), config.opt_level or "default")
        self.data_tiling = _menu("Data tiling", DATA_TILING, config.data_tiling)
        self.target = _field("Target", config.target or "", "default", "230px")
        self.flags = _field("Flags", shlex.join(config.flags), "--name=value, then Enter", "auto")
        self.parameters = {name: _menu(name, values, values[0]) for name, values in vary.items()}
        self._menus = [self.release, self.backend, self.target, self.opt_level, self.data_tiling]
        self._menus += self.parameters.values()
        super().__init__(
            [ipywidgets.HBox(self._menus, layout={"flex_flow": "row wrap"}), self.flags]
        )
        self._targets: dict[str, str] = {}
        self._listening = True

    def on_change(self, callback: Callable[[], None]) -> None:
        def changed(change: Any) -> None:
            if not self._listening:
                return
            if change.owner is self.backend:  # a CPU's name means nothing to a GPU
                self._targets[change.old] = self.target.value
                self.set_quietly(self.target, self._targets.get(change.new, ""))
            callback()

        for control in (*self._menus, self.flags):
            control.observe(changed, "value")

    def set_quietly(self, control: Any, value: str) -> None:
        self._listening = False
        try:
            control.value = value
        finally:
            self._listening = True

    def chosen(self) -> dict[str, Any]:
        """Keyword arguments for `check` and `trace`."""
        try:
            flags = shlex.split(self.flags.value)
        except ValueError as error:
            raise KitError(f"The flags cannot be read: {error}. Check the quotes.") from error
        return {
            "on": self.release.value,
            "backend": self.backend.value,
            "target": self.target.value.strip() or None,
            "opt_level": None if self.opt_level.value == "default" else self.opt_level.value,
            "data_tiling": self.data_tiling.value,
            "flags": flags,
        }


def _menu(label: str, options: Sequence[Any], value: Any) -> Any:
    labelled = [(str(option), option) for option in options]
    return ipywidgets.Dropdown(
        description=label, options=labelled, value=value, layout={"width": "230px"}
    )


def _field(label: str, value: str, hint: str, width: str) -> Any:
    return ipywidgets.Text(
        value, description=label, placeholder=hint, continuous_update=False, layout={"width": width}
    )
