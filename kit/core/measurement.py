"""How long something took or how large it was, and how that compares with a baseline."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Any

_PREFIXES = {
    "seconds": ((1, "s"), (1e-3, "ms"), (1e-6, "µs")),
    "bytes": ((1024**3, "GiB"), (1024**2, "MiB"), (1024, "KiB"), (1, "B")),
}


class Metric(StrEnum):
    """For each of them, less is better."""

    RUN_TIME = "run-time"
    COMPILE_TIME = "compile-time"
    SIZE = "size"
    MEMORY = "memory"

    def __repr__(self) -> str:
        return repr(self.value)

    @property
    def unit(self) -> str:
        return "seconds" if self in (Metric.RUN_TIME, Metric.COMPILE_TIME) else "bytes"

    @property
    def needs_a_run(self) -> bool:
        return self in (Metric.RUN_TIME, Metric.MEMORY)

    @property
    def in_words(self) -> str:
        return "peak memory" if self == Metric.MEMORY else self.replace("-", " ")

    def scale_for(self, value: float) -> tuple[float, str]:
        """The unit in which to show such a value: its size and its symbol."""
        prefixes = _PREFIXES[self.unit]
        return next((each for each in prefixes if abs(value) >= each[0]), prefixes[-1])

    def show(self, value: float) -> str:
        size, symbol = self.scale_for(value)
        digits = 4 if value / size >= 999.5 else 3
        return f"{value / size:.{digits}g} {symbol}"


@dataclass(frozen=True)
class Estimate:
    """A median, with its confidence interval."""

    value: float
    low: float
    high: float


@dataclass(frozen=True, repr=False)
class Measurement(Estimate):
    metric: Metric
    toolchain: str
    samples: int
    method: str  # what was measured, and with which tool
    commands: tuple[str, ...] = ()  # that take one sample without the kit
    requirements: tuple[str, ...] = ()  # what the first of them installs, if it does
    read_with: str = ""  # a shell filter from the last command's output to the figure
    baseline: "Measurement | None" = None  # sampled in turns with this one
    ratio: Estimate | None = None  # of this to the baseline

    @property
    def unit(self) -> str:
        return self.metric.unit

    @property
    def loss(self) -> float:
        """How much more than the baseline."""
        return self.value - self.baseline.value if self.baseline else 0

    def to_json(self) -> dict[str, Any]:
        return {key: getattr(self, key) for key in ("metric", "value", "low", "high", "unit")}

    def baseline_json(self) -> dict[str, Any] | None:
        if not self.baseline or not self.ratio:
            return None
        return {
            "toolchain": self.baseline.toolchain,
            "measurement": self.baseline.to_json(),
            "ratio": vars(self.ratio),
            "commands": self.baseline.commands,
        }

    def __repr__(self) -> str:
        show = self.metric.show
        text = f"{self.metric.in_words} {show(self.value)}"
        if not self.baseline or not self.ratio:
            is_range = show(self.low) != show(self.high)
            return text + (f" ({show(self.low)} to {show(self.high)})" if is_range else "")
        low, high = f"{self.ratio.low:.3g}", f"{self.ratio.high:.3g}"
        interval = f" ({low} to {high})" if low != high else ""
        return (
            f"{text}, which is {self.ratio.value:.3g} times{interval} "
            f"the {show(self.baseline.value)} of {self.baseline.toolchain}"
        )
