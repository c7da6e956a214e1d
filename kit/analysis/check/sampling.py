"""Take samples until their confidence interval answers the question.

Two things are compared in pairs of samples, one straight after the other, so that whatever else
the machine is doing slows both alike.
"""

import time
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kit.compilers.measuring import Meter
from kit.core.measurement import Estimate
from kit.core.predicate import Answer
from kit.execution.quiet import alone_on_the_machine

CONFIDENCE = 0.99
RESAMPLES = 2000
# The interval is looked at only after these numbers of samples, since each look is a chance to err.
LOOKS = (3, 7, 12, 20, 32, 50)
# Three samples make a poor interval, so at the first look it must clear the factor by this much.
FIRST_MARGIN = 1.25
PRECISE_ENOUGH = 1.1  # high over low, for a figure with nothing to compare it with
TINY = 1e-12
SAMPLES_ALONE = LOOKS[:3]


@dataclass(frozen=True)
class Comparison:
    subject: Estimate
    baseline: Estimate
    ratio: Estimate
    samples: int
    is_worse: Answer


def estimate(samples: Sequence[float]) -> Estimate:
    median = float(np.median(samples))
    if len(samples) <= LOOKS[0] or min(samples) == max(samples):
        return Estimate(median, min(samples), max(samples))  # what resampling would give
    from scipy.stats import bootstrap

    low, high = bootstrap(
        [samples],
        np.median,
        n_resamples=RESAMPLES,
        confidence_level=CONFIDENCE,
        method="percentile",
        rng=np.random.default_rng(0),
    ).confidence_interval
    return Estimate(median, float(low), float(high))


def sample_alone(meter: Meter, seconds: float) -> tuple[Estimate, int]:
    """The figure, and the number of samples. After `seconds`, the next look is the last."""
    samples: list[float] = []
    with alone_on_the_machine():
        deadline = time.monotonic() + seconds
        for count in (1,) if meter.is_exact else SAMPLES_ALONE:
            samples += [meter.sample() for _ in range(count - len(samples))]
            found = estimate(samples)
            if found.high <= found.low * PRECISE_ENOUGH or time.monotonic() > deadline:
                break
    return found, len(samples)


def compare(subject: Meter, baseline: Meter, factor: float, seconds: float) -> Comparison:
    """Whether the subject is worse by `factor`. Unknown if the looks or the `seconds` run out."""
    ours: list[float] = []
    theirs: list[float] = []
    is_exact = subject.is_exact and baseline.is_exact
    resolution = max(subject.resolution, baseline.resolution)
    with alone_on_the_machine():
        deadline = time.monotonic() + seconds
        while True:
            turns = [(subject, ours), (baseline, theirs)]
            for meter, samples in reversed(turns) if len(ours) % 2 else turns:
                samples.append(meter.sample())
            is_late = len(ours) >= LOOKS[0] and time.monotonic() > deadline
            is_last = is_exact or is_late or len(ours) == LOOKS[-1]
            if is_last or len(ours) in LOOKS:
                margin = FIRST_MARGIN if len(ours) < LOOKS[1] and not is_exact else 1
                result = _judge(ours, theirs, factor, margin, resolution)
                if is_last or result.is_worse is not Answer.UNKNOWN:
                    return result


def _judge(
    ours: list[float], theirs: list[float], factor: float, margin: float, resolution: float
) -> Comparison:
    least = max(resolution / 1000, TINY)  # so that nothing is divided by zero
    ratio = estimate([max(a, least) / max(b, least) for a, b in zip(ours, theirs, strict=True)])
    subject, baseline = estimate(ours), estimate(theirs)
    is_unresolved = abs(subject.value - baseline.value) < resolution
    if ratio.high * margin < factor or is_unresolved:
        is_worse = Answer.NO
    elif ratio.low >= factor * margin:
        is_worse = Answer.YES
    else:
        is_worse = Answer.UNKNOWN
    return Comparison(subject, baseline, ratio, len(ours), is_worse)
