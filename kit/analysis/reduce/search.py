"""Shrink a failing program and its flags, for as long as the same failure holds."""

import os
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from typing import Any, Unpack

from kit.analysis.bisect.good import Setup, find_witness, named_witness
from kit.analysis.reduce.narrowing import first_that, narrow, watch
from kit.analysis.reduce.result import Reduction
from kit.analysis.reduce.saving import require_free, save_reproducer
from kit.analysis.reduce.slicing import Slicer
from kit.compilers.registry import DEFAULT_BACKEND, DEFAULT_TOOLCHAIN, configure, select_one
from kit.core.errors import KitError
from kit.core.options import Config, Options
from kit.core.outcome import Outcome
from kit.core.program import Program
from kit.core.progress import Listener, progress
from kit.execution.parallel import gather

MANY_STEPS = 16


def reduce(
    program: Program,
    on: str = DEFAULT_TOOLCHAIN,
    backend: str = DEFAULT_BACKEND,
    *,
    good: str | None = None,
    output: str | os.PathLike[str] | None = None,
    overwrite: bool = False,
    cache: bool = True,
    **options: Unpack[Options],
) -> Reduction:
    """An interrupt returns the best so far. With `output`, each improvement is saved there."""
    toolchain = select_one(on)
    bad = Setup(toolchain, configure(toolchain, backend, options), cache)
    if output is not None:
        require_free(program, output, overwrite)
    with progress("Reducing") as report:
        report(f"checking {toolchain}")
        failure = bad.check(program)
        if not failure.verdict.failed:
            raise KitError(
                f"There is no failure to keep: {failure!r}. Name a failing toolchain with --on."
            )
        witness = named_witness(program, bad, failure, good) if good else None
        return Reducer(program, bad, failure, witness, report, output).run()


class Reducer:
    def __init__(
        self,
        program: Program,
        bad: Setup,
        failure: Outcome,
        witness: Setup | None,
        report: Listener,
        output: str | os.PathLike[str] | None = None,
    ) -> None:
        self.bad, self.witness = bad, witness
        self._failure, self._report, self._output = failure, report, output
        self._best = (program, failure)
        self._outcomes: dict[str, Outcome | None] = {}
        self._sizes: list[int] = []
        self._simplified: set[str] = set()  # so that no two forms can take turns for ever

    def run(self) -> Reduction:
        interrupted = False
        try:
            self._keep(self._best[0])
            self._reduce_program()
            self._reduce_options()
        except KeyboardInterrupt:
            interrupted = True
        program, outcome = self._best
        nodes = self._sizes[-1] if self._sizes else None
        if program.format == "onnx":
            from kit.formats.onnx.source import count_nodes

            nodes = count_nodes(program.source)
        result = Reduction(
            program,
            outcome,
            self.bad.config.as_options(),
            self._sizes[0] if self._sizes else nodes,
            nodes,
            len(self._outcomes),
            str(self.witness) if self.witness else None,
            interrupted,
        )
        if self._output is not None:
            result.save(self._output, overwrite=True)
        return result

    def _reduce_program(self) -> None:
        original, slicer, is_cut = self._best[0], None, False
        if self.witness is None and self._failure._at_run_time:
            # Finding a good toolchain is much quicker on a small program, so ONNX, which needs
            # none for its reference, is cut down first.
            if original.format == "onnx":
                self._cut(self._slicer())
                both: list[Any] = gather([self._find_witness, self._slicer])
                self.witness, slicer = both
                is_cut = True
            else:
                self.witness = self._find_witness()
            if self.witness is None and self._best[0] is not original:
                small, self._best = self._best, (original, self._failure)
                self.witness = self._find_witness()
                if self.witness:  # the cutting had strayed to another bug
                    self._outcomes = {f"strayed {key}": None for key in self._outcomes}
                    slicer, is_cut = None, False
                else:
                    self._best = small
        while slicer := slicer or self._slicer():
            was_cut = not is_cut and self._cut(slicer)
            if not (was_cut or self._simplify(slicer)):
                break
            slicer, is_cut = None, was_cut

    def _find_witness(self) -> Setup | None:
        return find_witness(self._best[0], self.bad, self._failure, nearest=False)

    def _slicer(self) -> Slicer | None:
        slicer = Slicer.of(self._best[0], self.bad, self._failure, self.witness)
        if slicer:
            self._sizes.append(len(slicer.graph.nodes))
        return slicer

    def _cut(self, slicer: Slicer | None) -> bool:
        if not slicer:
            return False
        before = self._best[0]
        # One compile of the whole can stand for many probes, if there is much to search.
        worth_watching = self._failure.mismatches and len(slicer.steps) > MANY_STEPS
        suspect = watch(slicer, self.bad, self._failure)[1] if worth_watching else None
        for steps, program in narrow(slicer, self._holds, suspect):
            self._keep(program, f"{len(steps)} steps left")
        if self._best[0] is before and slicer.has_unused_parts:
            whole = slicer.part(slicer.steps, slicer.graph.outputs)
            if whole and whole.source != before.source and self._holds(whole):
                self._keep(whole)
        return self._best[0] is not before

    def _simplify(self, slicer: Slicer) -> bool:
        """Leave out a step, or shrink a shape. Each such candidate needs a new reference."""
        judged: dict[Program, Program] = {}

        def holds(candidate: Program) -> bool:
            if ready := slicer.with_reference(candidate):
                judged[candidate] = ready
            return bool(ready and self._holds(ready))

        candidates = chain(slicer.bypassed(), slicer.varied())
        found = first_that(holds, (c for c in candidates if c._digest not in self._simplified))
        if found:
            self._simplified.add(found._digest)
            self._keep(judged[found], "simplifying")
        return found is not None

    def _holds(self, candidate: Program) -> bool:
        if candidate._digest not in self._outcomes:
            try:
                outcome = self.bad.check(candidate)
                holds = self._failure._recurs_in(outcome) and not (
                    self.witness
                    and self._failure._recurs_in(self.witness.check(candidate)) is not False
                )
                self._outcomes[candidate._digest] = outcome if holds else None
            except KitError:
                self._outcomes[candidate._digest] = None
        return self._outcomes[candidate._digest] is not None

    def _keep(self, program: Program, state: str = "") -> None:
        self._best = (program, self._outcomes.get(program._digest) or self._best[1])
        if state:
            self._report(f"{state} after {len(self._outcomes)} probes")
        if self._output is not None:
            save_reproducer(*self._best, self._output)

    def _reduce_options(self) -> None:
        self._report("dropping options")
        program = self._best[0]

        def outcome_with(config: Config) -> Outcome | None:
            outcome = replace(self.bad, config=config).check(program)
            self._outcomes[repr(config)] = outcome
            if self.witness and not self.witness.difference and self._failure._recurs_in(outcome):
                still_good = replace(self.witness, config=config).check(program)
                return outcome if self._failure._recurs_in(still_good) is False else None
            return outcome if self._failure._recurs_in(outcome) else None

        while config := first_that(
            lambda c: bool(outcome_with(c)), _with_fewer_options(self.bad.config)
        ):
            self.bad = replace(self.bad, config=config)
            self._best = (program, self._outcomes[repr(config)] or self._best[1])
            if self.witness and not self.witness.difference:
                self.witness = replace(self.witness, config=config)


def _with_fewer_options(config: Config) -> Iterator[Config]:
    """Flags that name a target stay: without them the result would depend on the machine."""
    droppable = [flag for flag in config.flags if "target" not in flag.partition("=")[0]]
    for dropped in [droppable] * (len(droppable) > 1) + [[flag] for flag in droppable]:
        yield replace(config, flags=tuple(flag for flag in config.flags if flag not in dropped))
    if config.opt_level:
        yield replace(config, opt_level=None)
    if config.data_tiling != "default":
        yield replace(config, data_tiling="default")
    for index in range(len(config.passes)) if len(config.passes) > 1 else ():
        yield replace(config, passes=config.passes[:index] + config.passes[index + 1 :])
