"""Check every model of a folder on every toolchain and config, skipping what is already known."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor

from kit.analysis.check.check import blank_outcome
from kit.analysis.check.tasks import running
from kit.analysis.request import require_consent_as_it_is
from kit.core.errors import KitError, Verdict
from kit.core.outcome import Outcome
from kit.core.progress import progress
from kit.core.setup import Setup
from kit.hunts.checking import HuntTask, Refusals, Target, finding_of
from kit.hunts.finding import Finding, Question
from kit.hunts.hunt import Hunt
from kit.hunts.journal import Journal
from kit.hunts.suite import Subject


class FolderSearch:
    def __init__(
        self,
        journal: Journal,
        targets: Sequence[Target],
        cache: bool,
        on_result: Callable[[Finding], None] | None,
    ) -> None:
        self._journal, self._targets, self._on_result = journal, targets, on_result
        self._stored = journal.read() if cache else {}
        self._findings: dict[Question, Finding] = {}
        self._reused = 0

    def over(self, subjects: Sequence[Subject], executor: Executor | None) -> Hunt:
        tasks = (task for subject in subjects for task in self._tasks(subject))
        total, refusals = len(subjects) * len(self._targets), Refusals(len(self._targets))
        with progress(f"{total} checks") as report, running(tasks, executor) as results:
            for _, task, outcome in results:
                self._keep(task.name, task.operator, task.setup, outcome, task.stamp)
                refusals.stop_if_all_refuse(task.setup, outcome)
                report(f"{len(self._findings)} done ({task.name}: {outcome.verdict})")
        asked = (target.question_about(each.name) for each in subjects for target in self._targets)
        return Hunt(self._journal.suite, (self._findings[key] for key in asked), self._reused)

    def _tasks(self, subject: Subject) -> Iterator[HuntTask]:
        try:
            program = subject.program()
            require_consent_as_it_is(program)
        except KitError as error:
            for target in self._targets:
                unread = blank_outcome(target.setup, Verdict.UNTESTED, str(error))
                self._keep(subject.name, subject.operator, target.setup, unread, "")
            return
        for target in self._targets:
            stamp = target.stamp(program.digest)
            stored = self._stored.pop(target.question_about(subject.name), None)
            if stored and target.is_answered_by(stored, stamp):
                self._findings[stored.question] = stored
                self._reused += 1
            else:
                yield HuntTask(program, target.setup, subject.name, subject.operator, stamp)

    def _keep(
        self, name: str, operator: str | None, setup: Setup, outcome: Outcome, stamp: str
    ) -> None:
        finding = finding_of(self._journal.suite, name, operator, setup, outcome, stamp)
        self._journal.add(finding)
        self._findings[finding.question] = finding
        if self._on_result:
            self._on_result(finding)
