"""Choose the release to compare a metric with, when the user names none."""

import math
from collections.abc import Sequence

from kit.analysis.check.tasks import CheckTask
from kit.analysis.sweep import check_all
from kit.compilers.registry import select
from kit.core.errors import KitError
from kit.core.program import Program
from kit.core.setup import Setup
from kit.core.toolchain import Toolchain


def with_baseline(program: Program, setup: Setup, good: str | None) -> Setup:
    """Return the setup with a baseline: `good`, or else the nearest release that is much better."""
    if not setup.options.metric:
        return setup
    if good:
        return setup.with_options(good=good)
    here = setup.toolchain
    releases = sorted({*select(here.compiler), here}, key=lambda release: release.order)
    figures = _figures(program, setup, releases)
    if not (others := [release for release in figures if release != here]):
        return setup
    best = min(others, key=figures.__getitem__)
    # Halfway between the best and this one, for a ratio.
    most = math.sqrt(figures[best] * figures.get(here, figures[best]))
    much_better = [release for release in others if figures[release] <= most] or [best]
    # An older one is preferred, since against it blame finds the change that did the harm.
    older = [release for release in much_better if release.order < here.order]
    nearest = older[-1] if older else much_better[0]
    return setup.with_options(good=str(nearest))


def with_best_as_baseline(program: Program, setup: Setup, releases: Sequence[Toolchain]) -> Setup:
    """Return the setup with the best of `releases` as its baseline, if its metric lacks one."""
    if not setup.options.metric or setup.options.good:
        return setup
    if not (figures := _figures(program, setup, releases)):
        raise KitError(
            f"No release gave a figure for {setup.options.metric.in_words}. "
            "`kit sweep` with the same options says why."
        )
    return setup.with_options(good=str(min(figures, key=figures.__getitem__)))


def _figures(
    program: Program, setup: Setup, releases: Sequence[Toolchain]
) -> dict[Toolchain, float]:
    outcomes = check_all([CheckTask(program, setup.on(release)) for release in releases], None)
    return {
        release: outcome.measurement.value
        for release, outcome in zip(releases, outcomes, strict=True)
        if outcome.measurement
    }
