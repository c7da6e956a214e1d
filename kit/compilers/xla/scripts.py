"""Spell the calls to `worker/stock.py` that an outcome's commands and a regression test make."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from kit.compilers.python_scripts import command, keywords, literal
from kit.compilers.xla.flags import as_variable

STOCK = Path(__file__).with_name("worker") / "stock.py"
_FAST_MIN_MAX = "xla_cpu_enable_fast_min_max"


@dataclass(frozen=True)
class Compilation:
    """Says how to compile a file, both to the worker and in a script."""

    path: Path
    flags: str  # the value of XLA_FLAGS
    overrides: dict[str, bool]
    calls_lapack: bool

    @classmethod
    def of(cls, path: Path, flags: Sequence[str]) -> Self:
        variable = as_variable(flags)
        # jaxlib turns this one off, whatever XLA_FLAGS says.
        asked = re.findall(rf"--{_FAST_MIN_MAX}\b=?(\S*)", variable)
        is_fast = asked and asked[-1].lower() not in ("false", "0")
        calls_lapack = bool(re.search(b"lapack_|blas_", path.read_bytes()))
        return cls(path, variable, {_FAST_MIN_MAX: True} if is_fast else {}, calls_lapack)

    def expression(self, source: str = "source") -> str:
        return f"compile_program({source}{keywords(self.overrides)})"

    def lines(self, source: str = "source") -> list[str]:
        """Return the lines that define `executable`."""
        loading = ["load_lapack()"] if self.calls_lapack else []
        return [*loading, f"executable = {self.expression(source)}"]

    def command(self, *steps: str, on_one_core: bool = False) -> list[str]:
        """Return a command that compiles the file, and then takes these steps."""
        pinning = ["use_one_core()"] if on_one_core else []
        reading = f'source = open({literal(self.path.name)}, "rb").read()'
        script = command(STOCK, [*pinning, reading, *self.lines(), *steps])
        return ["env", f"XLA_FLAGS={self.flags}", *script] if self.flags else script


def running(inputs: Sequence[str]) -> str:
    """Return a line that defines `outputs`, given an expression for each input."""
    return f"outputs = run(executable, [{', '.join(inputs)}])"
