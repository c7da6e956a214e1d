"""Find the passes without which a bug goes away.

That alone accuses none of them: one may only prepare the IR for the pass at fault, or for a wrong
kernel, and another may take over from the one that is left out.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property

from kit.analysis.check.bug import Bug
from kit.compilers.capabilities import LeavingOut
from kit.core.errors import Failure
from kit.core.predicate import Answer
from kit.core.progress import Listener
from kit.core.setup import Setup
from kit.execution.job import Job
from kit.ir.trace import Trace


class Omissions:
    def __init__(self, bug: Bug, build: LeavingOut, trace: Trace, report: Listener) -> None:
        self._bug, self._build, self._trace, self._report = bug, build, trace, report
        self._answers: dict[tuple[str, ...], Answer] = {}
        try:
            with Job(bug.setup.options) as job:
                self._names = build.optional_passes(bug.program, job)
        except Failure:
            self._names = []

    def without(self, names: Sequence[str], setup: Setup | None = None) -> Setup:
        setup = setup or self._bug.setup
        return replace(setup, options=self._build.without_passes(setup.options, names))

    @cached_property
    def most(self) -> list[str]:
        """Return as many passes as can be left out together, if the bug then goes."""
        runnable = self._grown([], self._names, lambda answer: answer is not Answer.UNKNOWN)
        if self._ask(runnable) is Answer.NO:
            return runnable
        # Without a pass that the compiler needs, a result can be wrong for that very reason.
        active = {name for each in self._trace for name in (each.name, *each.together_with)}
        for name in (name for name in self._names if name in active):
            if self._ask([name]) is Answer.NO:
                others = [each for each in self._names if each != name]
                return self._grown([name], others, lambda answer: answer is Answer.NO)
        return []

    @property
    def were_tried(self) -> bool:
        return bool(self._names)

    def fewest(self, preferred: str | None) -> tuple[str, ...]:
        """A cure from which no pass can be put back. It has `preferred` if that helps."""
        # It may be enough alone, though the compiler needs it once others are left out.
        if preferred and preferred in self._names and self._ask([preferred]) is Answer.NO:
            return (preferred,)
        kept = [preferred] if preferred in self.most else []
        needed = self._shrunk(self.most, [name for name in self.most if name not in kept])
        return tuple(self._in_order(self._shrunk(needed, kept)))

    def _grown(
        self, names: list[str], more: list[str], accepts: Callable[[Answer], bool]
    ) -> list[str]:
        if not more or accepts(self._ask([*names, *more])):
            return [*names, *more]
        if len(more) == 1:
            return names
        half = len(more) // 2
        return self._grown(self._grown(names, more[:half], accepts), more[half:], accepts)

    def _shrunk(self, names: list[str], doubtful: list[str]) -> list[str]:
        """Return `names` without those of `doubtful` that the cure does not need.

        Earlier passes are put back first, since those are the ones that only prepare.
        """
        rest = [name for name in names if name not in doubtful]
        if not doubtful or self._ask(rest) is Answer.NO:
            return rest
        if len(doubtful) == 1:
            return names
        half = len(doubtful) // 2
        return self._shrunk(self._shrunk(names, doubtful[:half]), doubtful[half:])

    def _in_order(self, names: Sequence[str]) -> list[str]:
        return [name for name in self._names if name in names]

    def _ask(self, names: Sequence[str]) -> Answer:
        key = tuple(self._in_order(names))
        if key and key not in self._answers:
            self._report(f"leaving out {len(key)} of {len(self._names)} passes")
            self._answers[key] = self._bug.probe(setup=self.without(key)).answer
        return self._answers.get(key, Answer.YES)
