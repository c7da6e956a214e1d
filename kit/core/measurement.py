"""How long something took or how large it was, and how that compares with a baseline."""

import math
from dataclasses import dataclass
from enum import Enum, StrEnum, auto
from typing import Any, Self

_PREFIXES = {
    "seconds": ((1, "s"), (1e-3, "ms"), (1e-6, "µs")),
    "bytes": ((1024**3, "GiB"), (1024**2, "MiB"), (1024, "KiB"), (1, "B")),
}


class Spent(Enum):
    """Where a compilation or a run spends what a metric counts."""

    IN_PASSES = auto()
    IN_KERNELS = auto()


class Metric(StrEnum):
    """A figure of which less is better, with all that the kit needs to know of it."""

    unit: str
    in_words: str
    adjectives: tuple[str, str]  # for a good figure, and for one that has regressed
    needs_a_run: bool
    spent: Spent | None  # for a time: what a profile lists

    RUN_TIME = "run-time", "seconds", "run time", ("fast", "slow"), True, Spent.IN_KERNELS
    COMPILE_TIME = (
        "compile-time",
        "seconds",
        "compile time",
        ("quick to compile", "slow to compile"),
        False,
        Spent.IN_PASSES,
    )
    SIZE = "size", "bytes", "size", ("small", "large"), False, None
    MEMORY = "memory", "bytes", "peak memory", ("low in memory", "high in memory"), True, None

    def __new__(cls, name: str, *facts: Any) -> Self:
        metric = str.__new__(cls, name)
        metric._value_ = name
        metric.unit, metric.in_words, metric.adjectives, metric.needs_a_run, metric.spent = facts
        return metric

    def __repr__(self) -> str:
        return repr(self.value)

    @property
    def meter(self) -> str:
        """The method of a `Measurable` module that makes its meter."""
        return self.name.lower()

    def dividing_factor(self, ratio: float) -> float:
        """Return the factor that best tells a regression by `ratio` from none, in resumed IR.

        That is halfway, or less where IR from the middle of a compilation leaves less to do.
        """
        return math.cbrt(ratio) if self.spent is Spent.IN_PASSES else math.sqrt(ratio)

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
