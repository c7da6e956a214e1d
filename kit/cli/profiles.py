"""Print the profile of a regressed build beside that of a good one."""

from itertools import zip_longest
from typing import TYPE_CHECKING

from kit.cli.output import say
from kit.core.measurement import Metric

if TYPE_CHECKING:
    from kit.analysis.blame.profile import Profile

COLUMN_WIDTH, SHOWN_LINES = 58, 24


def say_profile(profile: "Profile", bad: str, good: str) -> None:
    show = Metric.COMPILE_TIME.show
    if profile.passes:
        say(f"{'pass':<{COLUMN_WIDTH}} {bad:>14} {good:>14}")
    for each in profile.slowest_passes:
        say(f"{each.name:<{COLUMN_WIDTH}} {show(each.bad):>14} {show(each.good):>14}")
    if profile.kernels:
        ours, theirs = profile.kernels
        _side_by_side(f"\n{bad}\n{ours.name}", f"\n{good}\n{theirs.name}")
        _side_by_side(ours.configuration, theirs.configuration)
        _side_by_side(f"\ninner loop:\n{ours.inner_loop}", f"\n\n{theirs.inner_loop}")


def _side_by_side(left: str, right: str) -> None:
    rows = list(zip_longest(left.split("\n"), right.split("\n"), fillvalue=""))
    for ours, theirs in rows[:SHOWN_LINES]:
        say(f"{_fitted(ours):<{COLUMN_WIDTH}}  {_fitted(theirs)}".rstrip())
    if len(rows) > SHOWN_LINES:
        say(f"({len(rows) - SHOWN_LINES} more lines with --json)")


def _fitted(line: str) -> str:
    return line if len(line) <= COLUMN_WIDTH else line[: COLUMN_WIDTH - 1] + "…"
