"""Check every model of a suite on every toolchain and config, skipping what is already known."""

import contextlib
import hashlib
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import CancelledError, Executor
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from kit.analysis.check.check import blank_outcome
from kit.analysis.check.tasks import CheckTask, running
from kit.analysis.sweep import combinations, require_understood
from kit.compilers.registry import DEFAULT_TOOLCHAIN, open_build, select
from kit.core.errors import KitError, Reason, Untested, Verdict
from kit.core.locations import COMMON_OPS, cache_folder
from kit.core.options import Options
from kit.core.outcome import ARRAY_FIELDS, Outcome, Stage
from kit.core.progress import progress
from kit.core.setup import Setup
from kit.execution.cache import key_for
from kit.execution.fingerprints import files_named
from kit.execution.machine import cpu_name
from kit.hunts.baselines import with_baselines
from kit.hunts.finding import Finding, Question, question
from kit.hunts.hunt import Hunt
from kit.hunts.journal import Journal
from kit.hunts.suite import Subject, Suite

Names = str | Iterable[str]
STAMP_CHARACTERS = 12


def hunt(
    models: str | os.PathLike[str] | None = None,
    on: Names = DEFAULT_TOOLCHAIN,
    backend: Names | None = None,
    *,
    only: Names = (),
    configs: Iterable[Mapping[str, Any]] = ({},),
    output: str | os.PathLike[str] | None = None,
    cache: bool = True,
    executor: Executor | None = None,
    on_result: Callable[[Finding], None] | None = None,
    **options: Any,
) -> Hunt:
    """Check ONNX's conformance cases, or a folder of models. Asking again resumes.

    `only` keeps the models that match: an operator, a glob, or a part of a name. Each of `configs`
    is laid over `options`. Results go to the folder `output`, or else to the cache. `on_result`
    gets each new finding once it is stored.

    With `metric`, the models are by default the kit's common ops, and each toolchain is compared
    with `good`, or else with the one before it. Such a hunt resumes only in a named `output`.
    """
    backends = backend if backend is None or isinstance(backend, str) else list(backend)
    setups = [
        setup
        for toolchain, config in product(select(on), configs)
        for setup in combinations(str(toolchain), backends, {**options, **config}, cache=False)
    ]
    measures = any(setup.options.metric for setup in setups)
    if measures:
        # With the cache on, a module serves as subject and then as baseline. No figure is kept.
        setups = [replace(setup, cache=True) for setup in with_baselines(setups)]
        cache = cache and output is not None
    suite = Suite.at(COMMON_OPS if measures and models is None else models)
    targets = [_Target.of(setup, executor) for setup in dict.fromkeys(setups)]
    subjects = suite.select([only] if isinstance(only, str) else list(only))
    folder = Path(output or cache_folder() / "hunts" / key_for(suite)[:16]).expanduser()
    return _Run(Journal.of(suite, folder), targets, cache, on_result).over(subjects, executor)


@dataclass(frozen=True)
class _Target:
    setup: Setup
    identity: str  # changes when a build is rebuilt, or a file named by a flag is edited

    @classmethod
    def of(cls, setup: Setup, executor: Executor | None) -> "_Target":
        digest = hashlib.sha256()
        for name in files_named([*setup.options.flags, *setup.options.passes]):
            digest.update(Path(name).read_bytes())
        # A build may exist on the workers alone.
        excused = (Untested,) if executor is None else (Untested, KitError)
        baseline = select(setup.options.good) if setup.options.good else []
        for toolchain in (setup.toolchain, *baseline):
            with contextlib.suppress(*excused):
                if not toolchain.version:
                    digest.update(open_build(toolchain).identity(setup.options).encode())
        if setup.options.metric:
            digest.update(f"{cpu_name()} {setup.options.good}".encode())
        return cls(setup, digest.hexdigest())

    def question_about(self, subject: Subject) -> Question:
        return question(subject.name, str(self.setup.toolchain), self.setup.options.as_keywords())


@dataclass(frozen=True, eq=False)
class _HuntTask(CheckTask):
    """One bad model must not end the hunt, and nobody will look at its arrays or its log."""

    subject: Subject
    stamp: str

    def __call__(self) -> Outcome:
        try:
            outcome = super().__call__()
        except KitError as error:
            return self.untested(str(error))
        except CancelledError:
            raise
        except Exception as error:
            return self.untested(f"the kit itself failed: {error!r}")
        emptied: dict[str, Any] = dict.fromkeys(ARRAY_FIELDS, ())
        # One empty array stands for the outputs, since their presence tells how far it got.
        emptied["outputs"] = (np.empty(0),) if outcome.outputs else ()
        return replace(outcome, **emptied, log="", attachments={})


class _Run:
    def __init__(
        self,
        journal: Journal,
        targets: Sequence[_Target],
        cache: bool,
        on_result: Callable[[Finding], None] | None,
    ) -> None:
        self._journal, self._targets, self._on_result = journal, targets, on_result
        self._stored = journal.read() if cache else {}
        self._findings: dict[Question, Finding] = {}
        self._reused = 0
        self._refusals: dict[Setup, Outcome] = {}

    def over(self, subjects: Sequence[Subject], executor: Executor | None) -> Hunt:
        tasks = (task for subject in subjects for task in self._tasks(subject))
        total = len(subjects) * len(self._targets)
        with progress(f"{total} checks") as report, running(tasks, executor) as results:
            for _, task, outcome in results:
                self._keep(task.subject, task.setup, outcome, task.stamp)
                self._stop_if_all_refuse(task.setup, outcome)
                report(f"{len(self._findings)} done ({task.subject.name}: {outcome.verdict})")
        asked = (target.question_about(each) for each in subjects for target in self._targets)
        return Hunt(self._journal.suite, (self._findings[key] for key in asked), self._reused)

    def _stop_if_all_refuse(self, setup: Setup, outcome: Outcome) -> None:
        """An option that no toolchain knows is a slip, not worth an hour of `untested`."""
        if outcome.reason == Reason.UNKNOWN_OPTION:
            self._refusals[setup] = outcome
        if len(self._refusals) == len(self._targets):
            require_understood(list(self._refusals.values()))

    def _tasks(self, subject: Subject) -> Iterator[_HuntTask]:
        try:
            program = subject.program()
        except KitError as error:
            for target in self._targets:
                unread = blank_outcome(target.setup, Verdict.UNTESTED, str(error))
                self._keep(subject, target.setup, unread, "")
            return
        for target in self._targets:
            checked = f"{program.digest} {target.identity}".encode()
            stamp = hashlib.sha256(checked).hexdigest()[:STAMP_CHARACTERS]
            stored = self._stored.pop(target.question_about(subject), None)
            if stored and stored.stamp == stamp and not _now_has_longer(stored, target.setup):
                self._findings[stored.question] = stored
                self._reused += 1
            else:
                yield _HuntTask(program, target.setup, subject, stamp)

    def _keep(self, subject: Subject, setup: Setup, outcome: Outcome, stamp: str) -> None:
        measured = outcome.measurement
        finding = Finding(
            subject.name,
            outcome.toolchain,
            setup.options.as_keywords(),
            outcome.verdict,
            self._journal.suite,
            # A release that was not to be had, or a full disk, may be otherwise next time.
            "" if outcome.verdict == Verdict.UNTESTED else stamp,
            subject.operator,
            outcome.signature,
            outcome.message,
            outcome.notes,
            outcome.emulated,
            None if outcome.stage == Stage.of(outcome.verdict) else outcome.stage,
            measured.to_json() if measured else None,
            measured.ratio.value if measured and measured.ratio else None,
        )
        self._journal.add(finding)
        self._findings[finding.question] = finding
        if self._on_result:
            self._on_result(finding)


def _now_has_longer(finding: Finding, setup: Setup) -> bool:
    had = Options.of(finding.options).timeout
    return finding.verdict == Verdict.TIMEOUT and setup.options.timeout > had
