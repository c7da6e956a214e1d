"""Find a good setup: a way of compiling a program that is free of its bug."""

from dataclasses import replace

from kit.analysis.bisect.search import bisect_bug
from kit.analysis.check.bug import Bug
from kit.compilers.registry import compiler_of, select, select_one
from kit.core.errors import KitError
from kit.core.options import Options
from kit.core.setup import Setup

_JUDGING_OPTIONS = {"rtol", "atol", "repeat", "timeout", "memory"}


def named_good(bug: Bug, name: str, briefly: bool = False) -> Setup:
    """With `briefly`, compiling is enough against a failure to compile."""
    good = bug.setup.on(select_one(name))
    probe = bug.probe(setup=good, briefly=briefly)
    if not probe.is_no:
        raise KitError(f"--good needs a toolchain that works, and this is {probe.outcome!r}")
    return good


def find_good(bug: Bug, nearest: bool = True) -> Setup | None:
    """A release that works, else this release with safer options, else None.

    Unless the `nearest` release is wanted, the newest will do, which is quicker to find.
    """
    bad = bug.setup
    releases = select(bad.toolchain.compiler)
    if not nearest and bug.probe(setup=bad.on(releases[-1])).is_no:
        return bad.on(releases[-1])

    history = bisect_bug(bug)
    working = (history.fixed_in, history.last_good, *(gone for gone, _ in history.came_back))
    if sides := [select_one(name) for name in working if name]:
        ordered = sorted({*releases, bad.toolchain}, key=lambda toolchain: toolchain.order)
        here = ordered.index(bad.toolchain)
        return bad.on(min(sides, key=lambda side: abs(ordered.index(side) - here)))

    judging = bad.options.model_dump(include=_JUDGING_OPTIONS)
    for changes, difference in compiler_of(bad.toolchain).safer_options(bad.options):
        safer = replace(bad, options=Options.of({**judging, **changes}), difference=difference)
        if bug.probe(setup=safer).is_no:
            return safer
    return None
