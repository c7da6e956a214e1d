"""Hold a case's recorded verdicts against fresh outcomes."""

import os
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from itertools import count, islice, pairwise
from typing import Any

from kit.analysis.check.tasks import CheckTask, running
from kit.analysis.request import as_requested
from kit.analysis.sweep import OnResult, check_all
from kit.cases.case import Case
from kit.compilers.registry import configure, select, select_one
from kit.core.display import Displayable
from kit.core.errors import Reason, Verdict
from kit.core.outcome import Outcome, Stage
from kit.core.predicate import got_past
from kit.core.toolchain import Toolchain
from kit.execution.machine import cpu_name

# It was recorded as compiling, and here it was also shown to be right.
_NOW_JUDGED = (Verdict.COMPILED, Verdict.OK)


@dataclass(frozen=True, repr=False)
class Verification(Displayable):
    case: Case
    outcomes: tuple[Outcome, ...]

    @property
    def holds(self) -> bool:
        """Whether no outcome contradicts the record. See `untested` for those that said nothing."""
        return all(self.status(outcome) != "differs" for outcome in self.outcomes)

    @property
    def untested(self) -> list[str]:
        return [o.toolchain for o in self.outcomes if self.status(o) == "untested"]

    def status(self, outcome: Outcome) -> str:
        """Return `holds`, `differs`, `not run`, `untested` or `unrecorded`.

        `not run` means only compiled or, for a metric, that this CPU cannot show what the recorded
        one did.
        """
        recorded = self.case.verdicts.get(outcome.toolchain)
        # A release that was recorded as untested has no verdict to contradict.
        if recorded is None or (recorded == Verdict.UNTESTED and outcome.verdict != recorded):
            return "unrecorded"
        if outcome.verdict == recorded or (recorded, outcome.verdict) == _NOW_JUDGED:
            message = self.case.message if outcome.toolchain == self.case.affected else None
            return "holds" if (message or "") in outcome.message + outcome.log else "differs"
        if self._is_beyond_this_cpu(outcome, recorded):
            return "not run"
        if outcome.verdict == Verdict.UNTESTED and not outcome.is_refusal:
            return "untested"
        if outcome.verdict == Verdict.COMPILED and recorded == Verdict.OK:
            return "not run"
        # A bug that shows only when the program runs is untested where it cannot run.
        needs_a_run = recorded in (Verdict.WRONG, Verdict.RUNTIME_ERROR)
        could_not_run = outcome.verdict == Verdict.COMPILED and not outcome.outputs
        return "untested" if needs_a_run and could_not_run else "differs"

    def bug(self, outcome: Outcome) -> str:
        """Whether that build has the bug: `present`, `absent`, `other failure` or `untested`."""
        case = self.case
        recorded = case.verdicts.get(case.affected or "")
        symptoms = {v for v in ([recorded] if recorded else case.verdicts.values()) if v.failed}
        if outcome.verdict.failed:
            said = (case.message or "") in outcome.message + outcome.log
            # The values that a wrong result quotes vary from build to build.
            same = outcome.verdict in symptoms and (said or outcome.verdict == Verdict.WRONG)
            return "present" if same else "other failure"
        if case.metric and self.status(outcome) == "not run":
            return "untested"
        if case.metric and outcome.measurement and outcome.verdict == Verdict.COMPILED:
            return "absent"
        stage = max(map(Stage.of, symptoms), default=Stage.COMPILE)
        return "absent" if got_past(stage, outcome.verdict, outcome.stage) else "untested"

    def _is_beyond_this_cpu(self, outcome: Outcome, recorded: Verdict) -> bool:
        compared = (Verdict.OK, Verdict.REGRESSED)
        if not self.case.metric or recorded not in compared:
            return False
        is_another_cpu = outcome.verdict in compared and self.case.cpu != cpu_name()
        return is_another_cpu or outcome.reason == Reason.CANNOT_RUN

    def to_json(self) -> dict[str, Any]:
        outcomes = [
            {
                **o.to_json(),
                "recorded": self.case.verdicts.get(o.toolchain),
                "status": self.status(o),
                "bug": self.bug(o),
            }
            for o in self.outcomes
        ]
        return {"name": self.case.name, "holds": self.holds, "outcomes": outcomes}

    def __repr__(self) -> str:
        statuses = [self.status(outcome) for outcome in self.outcomes]
        if set(statuses) == {"unrecorded"}:
            answers = (f"{self.bug(outcome)} on {outcome.toolchain}" for outcome in self.outcomes)
            return f"{self.case.name}: {', '.join(answers)}"
        counts = ", ".join(f"{statuses.count(s)} {s}" for s in dict.fromkeys(statuses))
        known = {"holds", "not run"} & set(statuses)
        if self.case.metric and "not run" in statuses:
            known, counts = set(), f"{counts}; it was recorded on {self.case.cpu or 'another CPU'}"
        verdict = "NO LONGER HOLDS" if not self.holds else "holds" if known else "not verified"
        return f"{self.case.name}: {verdict} ({counts})"


def verify(
    case: Case | str | os.PathLike[str],
    on: str | Iterable[str] | None = None,
    *,
    all_releases: bool = False,
    on_result: OnResult = None,
    executor: Executor | None = None,
) -> Verification:
    """Measure a case again, uncached: by default, on each side of each change of verdict."""
    case = case if isinstance(case, Case) else Case(case)
    tasks = _tasks(case, on, all_releases)
    return Verification(case, tuple(check_all(tasks, on_result, executor)))


def verify_each(
    cases: Sequence[Case], on: Iterable[str] | None, all_releases: bool, executor: Executor | None
) -> Iterator[Verification]:
    """Yield each case's verification in order, with the checks of all under way together."""
    plans = [_tasks(case, on, all_releases) for case in cases]
    tasks = (task for plan in plans for task in plan)
    done: dict[int, Outcome] = {}
    positions = count()
    with running(tasks, executor) as results:
        for case, plan in zip(cases, plans, strict=True):
            wanted = list(islice(positions, len(plan)))
            while not done.keys() >= set(wanted):
                position, _, outcome = next(results)
                done[position] = outcome
            yield Verification(case, tuple(map(done.pop, wanted)))


def _tasks(case: Case, on: str | Iterable[str] | None, all_releases: bool) -> list[CheckTask]:
    if on:
        compilers = {select_one(name).compiler for name in case.verdicts}
        toolchains = [toolchain for toolchain in select(on) if toolchain.compiler in compilers]
    else:
        toolchains = select(case.verdicts if all_releases else _beside_changes(case))
    return [_task(case, toolchain) for toolchain in toolchains]


def _task(case: Case, toolchain: Toolchain) -> CheckTask:
    options: Any = case.options(str(toolchain))
    backend = options.pop("backend")
    program, backend, options = as_requested(case.program(str(toolchain)), backend, options)
    return CheckTask(program, configure(toolchain, backend, options, cache=False))


def _beside_changes(case: Case) -> list[str]:
    tested = [name for name, verdict in case.verdicts.items() if verdict != Verdict.UNTESTED]
    names = tested or list(case.verdicts)
    changes = (pair for pair in pairwise(names) if case.verdicts[pair[0]] != case.verdicts[pair[1]])
    chosen = {name for pair in changes for name in pair} or {names[0], names[-1]}
    return [name for name in names if name in {*chosen, case.affected, case.fixed}]
