"""Check every model of a suite on every toolchain and config, skipping what is already known."""

import contextlib
import hashlib
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError, Executor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Unpack

from kit.analysis.check.tasks import Errand, dispatched
from kit.analysis.sweep import require_recognised
from kit.compilers.registry import (
    DEFAULT_BACKEND,
    DEFAULT_TOOLCHAIN,
    FAMILIES,
    configure,
    open_compiler,
    select,
)
from kit.core.errors import KitError, Untested, Verdict
from kit.core.locations import cache_folder
from kit.core.options import Config, Options
from kit.core.outcome import Outcome
from kit.core.progress import progress
from kit.core.toolchain import Toolchain
from kit.execution import cache as store
from kit.hunts.finding import Finding, slot
from kit.hunts.hunt import Hunt
from kit.hunts.journal import Journal
from kit.hunts.suite import Subject, Suite

Names = str | Iterable[str]
UNKNOWN_OPTION = "does not accept an option"


def hunt(
    models: str | os.PathLike[str] | None = None,
    on: Names = DEFAULT_TOOLCHAIN,
    backend: Names = DEFAULT_BACKEND,
    *,
    only: Names = (),
    configs: Iterable[Options] = ({},),
    output: str | os.PathLike[str] | None = None,
    cache: bool = True,
    executor: Executor | None = None,
    on_result: Callable[[Finding], None] | None = None,
    **options: Unpack[Options],
) -> Hunt:
    """Check ONNX's conformance cases, or a folder of models. Asking again resumes.

    `only` keeps the models that match: an operator, a glob, or a part of a name. Each of `configs`
    is laid over `options`. Results go to the folder `output`, or else to the cache. `on_result`
    gets each new finding once it is stored.
    """
    suite = Suite.at(models)
    overlays = list(configs)
    targets = [
        _Target.of(toolchain, configure(toolchain, name, {**options, **overlay}), executor)
        for toolchain in select(on)
        for name in _listed(backend)
        for overlay in overlays
    ]
    subjects = suite.select(_listed(only))
    folder = Path(output or cache_folder() / "hunts" / store.key_for(suite)[:16]).expanduser()
    run = _Run(Journal.of(suite, folder), list(dict.fromkeys(targets)), cache, on_result)
    return run.over(subjects, executor)


def _listed(names: Names) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def _deserves_longer(finding: Finding, config: Config) -> bool:
    had = finding.options.get("timeout", Config.timeout)
    return finding.verdict == Verdict.TIMEOUT and bool(config.timeout > had)


@dataclass(frozen=True)
class _Target:
    toolchain: Toolchain
    config: Config
    identity: str  # changes when a build is rebuilt, or a file named by a flag is edited

    @classmethod
    def of(cls, toolchain: Toolchain, config: Config, executor: Executor | None) -> "_Target":
        digest = hashlib.sha256()
        for name in config.named_files():
            digest.update(Path(name).read_bytes())
        # A build may exist on the workers alone.
        excused = (Untested,) if executor is None else (Untested, KitError)
        with contextlib.suppress(*excused):
            if not toolchain.version:
                digest.update(open_compiler(toolchain).identity(config).encode())
        return cls(toolchain, config, digest.hexdigest())


@dataclass(frozen=True, eq=False)
class _HuntErrand(Errand):
    """One bad model must not end the hunt, and nobody will look at its arrays or its log."""

    name: str
    operator: str | None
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
        return replace(outcome, inputs=(), outputs=(), expected=(), mismatches=(), log="")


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
        self._findings: dict[tuple[str, str, str], Finding] = {}
        self._reused = 0
        self._refusals: dict[tuple[Toolchain, Config], Outcome] = {}

    def over(self, subjects: Sequence[Subject], executor: Executor | None) -> Hunt:
        errands = (errand for subject in subjects for errand in self._errands(subject))
        total = len(subjects) * len(self._targets)
        with progress(f"{total} checks") as report, dispatched(errands, executor) as results:
            for _, errand, outcome in results:
                self._keep(errand.name, errand.operator, errand.config, outcome, errand.stamp)
                self._stop_if_all_refuse(errand, outcome)
                report(f"{len(self._findings)} done ({errand.name}: {outcome.verdict})")
        asked = (self._slot(subject, target) for subject in subjects for target in self._targets)
        return Hunt(self._journal.suite, (self._findings[key] for key in asked), self._reused)

    def _stop_if_all_refuse(self, errand: Errand, outcome: Outcome) -> None:
        """An option that no toolchain knows is a slip, not worth an hour of `untested`."""
        no_backend = errand.config.backend not in FAMILIES[errand.toolchain.compiler].backends
        if outcome._unrecognised and (no_backend or UNKNOWN_OPTION in outcome.message):
            self._refusals[errand.toolchain, errand.config] = outcome
        if len(self._refusals) == len(self._targets):
            require_recognised(list(self._refusals.values()))

    def _errands(self, subject: Subject) -> Iterator[_HuntErrand]:
        try:
            program = subject.program()
        except KitError as error:
            for t in self._targets:
                unread = Outcome(
                    str(t.toolchain), t.config.backend, Verdict.UNTESTED, message=str(error)
                )
                self._keep(subject.name, subject.operator, t.config, unread, "")
            return
        for t in self._targets:
            stamp = hashlib.sha256(f"{program._digest} {t.identity}".encode()).hexdigest()[:12]
            stored = self._stored.pop(self._slot(subject, t), None)
            if stored and stored._stamp == stamp and not _deserves_longer(stored, t.config):
                self._findings[stored._slot] = stored
                self._reused += 1
            else:
                labels = subject.name, subject.operator, stamp
                yield _HuntErrand(program, t.toolchain, t.config, False, *labels)

    def _keep(
        self, name: str, operator: str | None, config: Config, outcome: Outcome, stamp: str
    ) -> None:
        finding = Finding(
            name,
            outcome.toolchain,
            config.as_options(),
            outcome.verdict,
            self._journal.suite,
            # A release that was not to be had, or a full disk, may be otherwise next time.
            "" if outcome.verdict == Verdict.UNTESTED else stamp,
            operator,
            outcome.signature,
            outcome.message,
            outcome.notes,
            outcome.emulated,
        )
        self._journal.add(finding)
        self._findings[finding._slot] = finding
        if self._on_result:
            self._on_result(finding)

    def _slot(self, subject: Subject, target: _Target) -> tuple[str, str, str]:
        return slot(subject.name, str(target.toolchain), target.config.as_options())
