"""What is left of a program and its options after reducing."""

import os
from dataclasses import dataclass
from typing import Any

from kit.analysis.reduce.saving import require_free, save_reproducer
from kit.core.display import Displayable
from kit.core.outcome import Outcome
from kit.core.program import Program


@dataclass(frozen=True, repr=False)
class Reduction(Displayable):
    program: Program
    outcome: Outcome  # of the reduced program
    options: dict[str, Any]  # the backend and the other keyword arguments that it still needs
    nodes_before: int | None  # None if the program could not be taken apart
    nodes: int | None
    probes: int
    good: str | None  # where the reduced program is right
    interrupted: bool = False

    def save(self, path: str | os.PathLike[str], overwrite: bool = False) -> None:
        """Write the program, and beside it `input_N.npy` and `expected_N.npy`."""
        require_free(self.program, path, overwrite)
        save_reproducer(self.program, self.outcome, path)

    def to_json(self) -> dict[str, Any]:
        return {
            **{k: v for k, v in vars(self).items() if k not in ("program", "outcome")},
            **{
                k: getattr(self.outcome, k)
                for k in ("toolchain", "backend", "verdict", "signature", "emulated")
            },
            "flags": self.options.get("flags", []),
            "summary": repr(self),
        }

    def __repr__(self) -> str:
        nodes = f"{self.nodes_before} node{'s' * (self.nodes_before != 1)} to {self.nodes}"
        size = nodes if self.nodes else "only the options"
        start = "Interrupted, having reduced" if self.interrupted else "Reduced"
        right = f", and right on {self.good}" if self.good else ""
        outcome = self.outcome
        still = f"{outcome.verdict}{' (emulated)' * outcome.emulated} on {outcome.toolchain}"
        return f"{start} {size} in {self.probes} probes. Still {still}{right}."
