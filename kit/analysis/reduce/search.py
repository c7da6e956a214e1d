"""Shrink a program and its options, for as long as the predicate still says yes."""

import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from typing import Any, cast

from kit.analysis.bisect.good import find_good, named_good
from kit.analysis.check.bug import Bug
from kit.analysis.check.check import run_check
from kit.analysis.check.interesting import Interesting, predicate_for
from kit.analysis.reduce.narrowing import check_intermediates, first_that, narrow
from kit.analysis.reduce.result import Reduction
from kit.analysis.reduce.saving import require_free, save_reproducer
from kit.analysis.reduce.slicing import Slicer
from kit.analysis.request import as_requested
from kit.compilers.capabilities import Editing
from kit.compilers.registry import DEFAULT_TOOLCHAIN, compiler_of, configure, open_build, select_one
from kit.core.errors import Failure, KitError
from kit.core.options import Options
from kit.core.outcome import Outcome
from kit.core.program import Program
from kit.core.progress import Listener, progress
from kit.core.setup import Setup
from kit.execution.budget import OutOfTime, require_time, time_budget
from kit.execution.job import Job
from kit.execution.parallel import gather

MANY_STEPS = 16


def reduce(
    program: Program,
    on: str = DEFAULT_TOOLCHAIN,
    backend: str | None = None,
    *,
    good: str | None = None,
    interesting: Interesting = None,
    output: str | os.PathLike[str] | None = None,
    overwrite: bool = False,
    cache: bool = True,
    minutes: float | None = None,
    **options: Any,
) -> Reduction:
    """Keep the same failure, or with `interesting`, whatever that command or function accepts.

    An interrupt, or the end of `minutes`, returns the best so far. With `output`, each improvement
    is saved there.
    """
    program, backend, options = as_requested(program, backend, options)
    setup = configure(select_one(on), backend, options, cache)
    predicate = predicate_for(interesting)
    if output is not None:
        require_free(program, output, overwrite)

    def save(best: Reduction) -> None:
        if output is not None:
            save_reproducer(best.program, best.outcome, output)

    with time_budget(minutes), progress("Reducing") as report:
        report(f"checking {setup.toolchain}")
        try:
            outcome = run_check(program, setup)
            bug = Bug.seen_in(program, setup, outcome, predicate)
            good_setup = named_good(bug, good) if bug and good else None
        except OutOfTime:
            if minutes is None:
                raise
            raise KitError(
                "The time ran out before the failure had been seen once, so nothing was reduced. "
                f"Give more than --minutes {minutes:g}."
            ) from None
        if not bug:
            if interesting:
                raise KitError(
                    f"The program as it stands is not interesting ({outcome!r}). "
                    "Try the test by hand: a command must exit 0, and a function return true."
                )
            raise KitError(
                f"There is no failure to keep: {outcome!r}. Name a failing toolchain with --on."
            )
        return Reducer(bug, good_setup, report, save).run()


class Reducer:
    """`bug` is always the smallest so far. With a `good` setup, it must stay absent there."""

    def __init__(
        self,
        bug: Bug,
        good: Setup | None,
        report: Listener,
        on_improvement: Callable[[Reduction], None],
    ) -> None:
        self.bug, self.good = bug, good
        self._report, self._on_improvement = report, on_improvement
        self._accepted: dict[tuple[str, Options], Outcome | None] = {}
        self._probes = 0
        self._nodes_before = self._nodes = bug.program.handler.count_nodes(bug.program.source)
        self._simplified: set[str] = set()  # so that no two forms can take turns for ever
        self._notes: tuple[str, ...] = ()

    def run(self) -> Reduction:
        try:
            self._on_improvement(self._result())
            self._reduce_program()
            self._reduce_options()
        except KeyboardInterrupt:
            result = replace(self._result(), interrupted=True)
        except OutOfTime:
            result = replace(self._result(), out_of_time=True)
        else:
            result = self._result()
        self._on_improvement(result)
        return result

    def _result(self) -> Reduction:
        program = self.bug.program
        return Reduction(
            program,
            self.bug.outcome,
            self.bug.setup.options.as_keywords(),
            self._nodes_before,
            program.handler.count_nodes(program.source) or self._nodes,
            self._probes,
            str(self.good) if self.good else None,
            notes=self._notes,
            criterion=self.bug.predicate.description,
        )

    def _reduce_program(self) -> None:
        self._make_editable()
        slicer, is_cut = None, False
        if self.good is None and self.bug.outcome.failed_at_run_time:
            if self.bug.program.handler.is_opaque:
                self.good = self._find_good()
            else:
                slicer = self._cut_then_find_good()
                is_cut = slicer is not None
        while slicer := slicer or self._slicer():
            was_cut = not is_cut and self._cut(slicer)
            if not (was_cut or self._simplify(slicer)):
                break
            slicer, is_cut = None, was_cut

    def _make_editable(self) -> None:
        setup = self.bug.setup
        if not isinstance(build := open_build(setup.toolchain), Editing):
            return
        with Job(setup.options) as job, suppress(Failure):
            editable = build.in_editable_form(self.bug.program, job)
            if editable and self._has_bug(editable):
                self._keep(editable, setup, "unwrapping its function")

    def _cut_then_find_good(self) -> Slicer | None:
        """A good setup is much quicker to find for a small program, so it is cut down first.

        The result is the small program's slicer, or None if cutting must start again.
        """
        original = self.bug
        slicer = self._slicer()
        if slicer:
            self._cut(slicer)
        both = gather([self._find_good, self._slicer])
        self.good, slicer = cast(tuple[Setup | None, Slicer | None], both)
        if self.good is None and self.bug is not original:
            self.good = find_good(original, nearest=False)
            if self.good:  # the cutting had strayed to another bug
                self.bug = original
                self._accepted.clear()
                return None
        return slicer

    def _find_good(self) -> Setup | None:
        return find_good(self.bug, nearest=False)

    def _slicer(self) -> Slicer | None:
        try:
            slicer = Slicer(self.bug, self.good)
        except Failure as failure:
            self._notes = (f"the program was not taken apart, because {failure}",)
            return None
        self._nodes = len(slicer.graph.nodes)
        self._nodes_before = self._nodes_before or self._nodes
        return slicer

    def _cut(self, slicer: Slicer) -> bool:
        """Keep fewer steps and outputs. False if that gained nothing."""
        before = self.bug
        suspect = None
        # One compile of the whole can stand for many probes, if there is much to search.
        if before.outcome.mismatches and len(slicer.steps) > MANY_STEPS:
            suspect = check_intermediates(slicer, before).first_wrong_step
        for part in narrow(slicer, self._has_bug, suspect):
            self._keep(part.program, self.bug.setup, f"{len(part.steps)} steps left")
        if self.bug is before and slicer.has_unused_parts:
            whole = slicer.part(slicer.steps, slicer.graph.outputs)
            if whole and whole.source != before.program.source and self._has_bug(whole):
                self._keep(whole, self.bug.setup, "dropped what is unused")
        return self.bug is not before

    def _simplify(self, slicer: Slicer) -> bool:
        """Leave out a step, or shrink a shape. Each such candidate needs new expected values."""
        with_values: dict[Program, Program] = {}

        def has_bug(candidate: Program) -> bool:
            if not (ready := slicer.with_reference(candidate)):
                return False
            with_values[candidate] = ready
            return self._has_bug(ready)

        candidates = chain(slicer.bypassed(), slicer.varied())
        found = first_that(has_bug, (c for c in candidates if c.digest not in self._simplified))
        if found:
            self._simplified.add(found.digest)
            self._keep(with_values[found], self.bug.setup, "simplifying")
        return found is not None

    def _reduce_options(self) -> None:
        self._report("dropping options")
        program = self.bug.program
        while fewer := first_that(
            lambda setup: self._has_bug(program, setup), _with_fewer_options(self.bug.setup)
        ):
            self.good = self._good_beside(fewer)
            self._keep(program, fewer, "dropping options")

    def _has_bug(self, program: Program, setup: Setup | None = None) -> bool:
        setup = setup or self.bug.setup
        key = program.digest, setup.options
        if key not in self._accepted:
            require_time()
            self._probes += 1
            probe, good = self.bug.probe(program, setup), self._good_beside(setup)
            holds = probe.is_yes and (not good or self.bug.probe(program, good).is_no)
            self._accepted[key] = probe.outcome if holds else None
        return self._accepted[key] is not None

    def _good_beside(self, bad: Setup) -> Setup | None:
        """A good setup that differs only in its release shares the bad one's options."""
        if self.good and not self.good.difference:
            return replace(self.good, options=bad.options)
        return self.good

    def _keep(self, program: Program, setup: Setup, state: str) -> None:
        outcome = self._accepted[program.digest, setup.options]
        assert outcome
        self.bug = replace(self.bug, program=program, setup=setup, outcome=outcome)
        self._on_improvement(self._result())
        self._report(f"{state} after {self._probes} probes")


def _with_fewer_options(setup: Setup) -> Iterator[Setup]:
    """Flags that name a target stay: without them the result would depend on the machine."""
    options, compiler = setup.options, compiler_of(setup.toolchain)
    droppable = [flag for flag in options.flags if not compiler.names_a_target(flag)]
    groups = [[flag] for flag in droppable]
    if len(droppable) > 1:
        groups.insert(0, droppable)
    for dropped in groups:
        yield setup.with_options(flags=tuple(f for f in options.flags if f not in dropped))
    if options.opt_level:
        yield setup.with_options(opt_level=None)
    if options.data_tiling != "default":
        yield setup.with_options(data_tiling="default")
    if len(options.passes) > 1:
        for index in range(len(options.passes)):
            yield setup.with_options(passes=options.passes[:index] + options.passes[index + 1 :])
