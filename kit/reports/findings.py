"""Hold what a triage has found so far."""

from dataclasses import dataclass

from kit.analysis.bisect.result import Bisection
from kit.analysis.blame.result import Blame
from kit.analysis.reduce.result import Reduction
from kit.core.match import Match
from kit.core.setup import Setup
from kit.reports.disguising import Privacy
from kit.reports.regression import ShownTest


@dataclass(frozen=True)
class Findings:
    setup: Setup  # with the options that the reduced program still needs
    reduction: Reduction
    bisection: Bisection | None = None
    blame: Blame | None = None
    known: tuple[Match, ...] = ()
    tests: tuple[ShownTest, ...] = ()
    missing_tests: tuple[str, ...] = ()  # why, for each that could not be written
    privacy: Privacy | None = None  # None if the user keeps everything in the folder
