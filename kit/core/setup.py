"""Everything that a check needs besides the program."""

from dataclasses import dataclass, field, replace
from typing import Any

from kit.core.options import METRIC_OPTIONS, Options
from kit.core.program import Program
from kit.core.toolchain import Toolchain


@dataclass(frozen=True)
class Setup:
    """A toolchain with its options. `kit.compilers.registry.configure` makes one."""

    toolchain: Toolchain
    options: Options
    cache: bool = True
    notes: tuple[str, ...] = ()  # about the request, for every outcome to repeat
    # In words, how its options differ from those of the setup that it is compared with.
    difference: str = field(default="", compare=False)
    # What a metric is compared with, if not the same program on `options.good`.
    baseline: "tuple[Program, Setup] | None" = None

    @property
    def backend(self) -> str:
        assert self.options.backend, "configure() always chooses one"
        return self.options.backend

    def on(self, toolchain: Toolchain) -> "Setup":
        return replace(self, toolchain=toolchain)

    def with_options(self, **changes: Any) -> "Setup":
        return replace(self, options=self.options.changed(**changes))

    def without_metric(self) -> "Setup":
        defaults = {name: Options.model_fields[name].default for name in METRIC_OPTIONS}
        return replace(self.with_options(**defaults), baseline=None)

    def __str__(self) -> str:
        if self.difference:
            return f"{self.toolchain} with {self.difference}"
        return str(self.toolchain)
