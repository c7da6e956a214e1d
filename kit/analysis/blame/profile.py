"""Where a regressed build spends what the good one does not."""

from dataclasses import dataclass
from typing import Any

from kit.core.measurement import Metric

SHOWN_PASSES = 8


@dataclass(frozen=True)
class ProfiledKernel:
    toolchain: str
    name: str
    configuration: str
    inner_loop: str  # as assembly
    seconds: float | None  # of one run of it alone; None if it cannot be run alone


@dataclass(frozen=True)
class PassTime:
    name: str
    bad: float  # seconds, over all its runs in one compilation
    good: float


@dataclass(frozen=True)
class Profile:
    kernels: tuple[ProfiledKernel, ProfiledKernel] | None = None  # the bad one, then the good
    passes: tuple[PassTime, ...] = ()  # the one that lost most is first

    def to_json(self) -> dict[str, Any]:
        kernels = self.kernels and dict(zip(("bad", "good"), map(vars, self.kernels), strict=True))
        passes = [{"pass": each.name, "bad": each.bad, "good": each.good} for each in self.passes]
        return {"kernel": kernels, "pass_times": passes}

    @property
    def slowest_passes(self) -> list[PassTime]:
        """The few that take longest on either release."""
        return sorted(self.passes, key=lambda each: -max(each.bad, each.good))[:SHOWN_PASSES]

    @property
    def remarks(self) -> list[str]:
        show = Metric.RUN_TIME.show
        if self.passes:
            worst = self.passes[0]
            return [f"{worst.name} lost most time: {show(worst.bad)} against {show(worst.good)}."]
        if not self.kernels:
            return []
        bad, good = self.kernels
        if bad.seconds is None or good.seconds is None:
            return [
                f"The kernels could not be timed alone; the code of {bad.name} differs most "
                f"from that on {good.toolchain}."
            ]
        other = "" if good.name == bad.name else f" for {good.name}"
        return [
            f"The kernel {bad.name} lost most time: {show(bad.seconds)} alone, against "
            f"{show(good.seconds)}{other} on {good.toolchain}."
        ]
