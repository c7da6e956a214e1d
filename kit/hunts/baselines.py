"""In a hunt with a metric, say what each toolchain is compared with."""

from collections.abc import Iterator, Sequence

from kit.compilers.registry import select_one
from kit.core.setup import Setup


def with_baselines(setups: Sequence[Setup]) -> list[Setup]:
    """Give each setup a baseline: `--good`, or else the release before it in the hunt.

    A baseline is hunted too, with nothing to compare with, so that every ratio has both its sides.
    """
    return list(dict.fromkeys(each for setup in setups for each in _paired(setup, setups)))


def _paired(setup: Setup, setups: Sequence[Setup]) -> Iterator[Setup]:
    options, here = setup.options, setup.toolchain
    if not options.metric:
        yield setup
    elif options.good:
        good = select_one(options.good)
        yield setup.on(good).with_options(good=None)
        if good != here:
            yield setup.with_options(good=str(good))
    else:
        alike = (other.toolchain for other in setups if other.options == options)
        older = [t for t in alike if t.compiler == here.compiler and t.order < here.order]
        before = max(older, key=lambda toolchain: toolchain.order, default=None)
        yield setup.with_options(good=str(before)) if before else setup
