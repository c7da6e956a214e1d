"""Find the single flags and options without which a bug goes away."""

from dataclasses import replace
from functools import partial

from kit.analysis.check.bug import Bug
from kit.analysis.reduce.options import with_one_dropped
from kit.core.setup import Setup
from kit.execution.parallel import gather


def cures(bug: Bug) -> dict[str, Setup]:
    """Return the setups that are free of the bug, by the option that each drops."""
    fewer = with_one_dropped(bug.setup)
    # A cure is offered as a workaround, so it must run too. Against a compile error, once will do.
    runs = {"repeat": 1} if bug.shows_in_compiling else {}
    probes = gather([partial(bug.probe, setup=s.with_options(**runs)) for s in fewer.values()])
    return {
        dropped: replace(each, difference=f"{dropped} dropped")
        for (dropped, each), probe in zip(fewer.items(), probes, strict=True)
        if probe.is_no and not probe.outcome.verdict.failed
    }
