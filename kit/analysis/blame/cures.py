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
    probes = gather([partial(bug.probe, setup=each) for each in fewer.values()])
    return {
        dropped: replace(each, difference=f"{dropped} dropped")
        for (dropped, each), probe in zip(fewer.items(), probes, strict=True)
        if probe.is_no
    }
