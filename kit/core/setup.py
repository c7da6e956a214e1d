"""Everything that a check needs besides the program."""

from dataclasses import dataclass, field, replace
from typing import Any

from kit.core.options import Options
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

    @property
    def backend(self) -> str:
        assert self.options.backend, "configure() always chooses one"
        return self.options.backend

    def on(self, toolchain: Toolchain) -> "Setup":
        return replace(self, toolchain=toolchain)

    def with_options(self, **changes: Any) -> "Setup":
        return replace(self, options=self.options.changed(**changes))

    def __str__(self) -> str:
        if self.difference:
            return f"{self.toolchain} with {self.difference}"
        return str(self.toolchain)
