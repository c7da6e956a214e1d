"""Put a resemblance to the test: a case's bug comes and goes with its releases and its pass."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from kit.analysis.check.bug import Bug
from kit.analysis.check.reference_setup import changed_by
from kit.cases.case import Case
from kit.cases.known.resemblance import Resemblance, Symptoms, resemblance
from kit.compilers.registry import select_one
from kit.core.errors import Verdict
from kit.core.predicate import Answer

ProvedPass = Callable[[], str | None]


def tested(bug: Bug, cases: Sequence[Case], proved_pass: ProvedPass) -> list[Resemblance]:
    """The cases that the bug is shown to be, the best first. `proved_pass` may be costly."""
    symptoms = Symptoms(bug.outcome, bug.program)
    candidates = filter(None, (resemblance(symptoms, case) for case in cases))
    found = list(filter(None, (_tested(bug, each, proved_pass) for each in candidates)))
    if len(found) > 1 and any(each.case.guilty_pass for each in found):
        found = list(filter(None, (with_pass(each, proved_pass()) for each in found)))
    return best_first(found)


def best_first(found: Sequence[Resemblance]) -> list[Resemblance]:
    """Return the resemblances, those with most evidence first.

    Of two cases of one report only the smaller is kept, since it is the better to read.
    """
    by_report: dict[str, Resemblance] = {}
    for each in sorted(found, key=lambda each: each.case.source().stat().st_size):
        by_report.setdefault(each.case.links.get("report") or each.case.name, each)
    return sorted(by_report.values(), key=lambda each: -len(each.evidence))


def with_pass(found: Resemblance, proved: str | None) -> Resemblance | None:
    """Return the resemblance with blame's evidence added; None if another pass is at fault."""
    if not proved or not found.case.guilty_pass:
        return found
    if proved != found.case.guilty_pass:
        return None
    if found.has_the_same_pass:
        return found
    found = found.with_evidence(f"the same pass is at fault: {proved}")
    return replace(found, is_enough=True, has_the_same_pass=True)


def _tested(bug: Bug, found: Resemblance, proved_pass: ProvedPass) -> Resemblance | None:
    case, edges = found.case, 0
    for release, expected, said in _edges(case):
        answer = bug.probe(setup=bug.setup.on(select_one(release))).answer
        if answer is expected.negated():
            return None
        if answer is expected:
            found = found.with_evidence(said)
            edges += expected is Answer.NO
    if case.workaround:
        answer = bug.probe(setup=changed_by(case.workaround, bug.setup)).answer
        if answer is Answer.YES:
            return None
        if answer is Answer.NO:
            found = found.with_evidence(f"{case.workaround} avoids it, as it does the case")
    # To come and to go with the very same two releases is no coincidence. One of them may be.
    if found.is_enough or edges == 2:
        return found
    if not edges or not case.guilty_pass:
        return None
    blamed = with_pass(found, proved_pass())
    return blamed if blamed and blamed.is_enough else None


def _edges(case: Case) -> list[tuple[str, Answer, str]]:
    """Releases, each with whether the bug is there, and how to say so."""
    names = [name for name, verdict in case.verdicts.items() if verdict != Verdict.UNTESTED]
    failing = [name for name in names if case.verdicts[name] == case.failure]
    if not failing:
        return []
    edges = [(failing[-1], Answer.YES, f"it is still there in {failing[-1]}, as the case is")]
    if case.fixed:
        edges.append((case.fixed, Answer.NO, f"it is gone in {case.fixed}, as the case is"))
    before = names[: names.index(failing[0])]
    if before and not case.verdicts[before[-1]].failed:
        edges.append((before[-1], Answer.NO, f"it is not yet in {before[-1]}, nor is the case"))
    return edges
