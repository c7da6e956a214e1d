"""What a case records of a metric: ratios, which carry over to other machines as seconds do not."""

from collections.abc import Iterable
from typing import Any

from kit.cases.schema import FIRST_FORMAT, FORMAT
from kit.core.outcome import Outcome
from kit.execution.machine import cpu_name


def measured_keys(outcomes: Iterable[Outcome]) -> dict[str, Any]:
    """The keys `format` and `measured`. Without a metric, format 1 holds all there is."""
    listed = list(outcomes)
    if not any("metric" in outcome.options for outcome in listed):
        return {"format": FIRST_FORMAT}
    ratios = {
        outcome.toolchain: float(f"{outcome.measurement.ratio.value:.3g}")
        for outcome in listed
        if outcome.measurement and outcome.measurement.ratio
    }
    return {"format": FORMAT, "measured": {"cpu": cpu_name(), "ratios": ratios}}
