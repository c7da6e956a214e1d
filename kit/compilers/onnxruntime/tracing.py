"""The graph after each optimiser, though ONNX Runtime saves only the last.

Optimisers are enabled one by one, each time the first that changes the graph. Those that were
enabled before may then find more to do. To tell their work from the newcomer's, each is run alone
on the graph as saved, and that counts if it ends in the graph that they give together.
"""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass

from kit.compilers.onnxruntime import optimizers
from kit.compilers.onnxruntime.driver import Driver
from kit.compilers.onnxruntime.flags import Settings, settings_for
from kit.core.errors import Failure
from kit.core.program import Program
from kit.execution.job import Job
from kit.formats.onnx import ONNX_TEXT
from kit.formats.onnx.stages import Stage, packed
from kit.ir.trace import Edit, Trace, compress

LOADING = "loading"  # what changes with no transformer, such as the inlining of functions
_LOADED = "Initializing session"
MOST_ROUNDS = 10  # ONNX Runtime's own limit
_FOR_FLOAT16 = "CastFloat16Transformer"
# The op of which each transformer that always runs changes the count.
_TELLTALE = {
    "EnsureUniqueDQForNodeUnit": "DequantizeLinear",
    "RemoveDuplicateCastTransformer": "Cast",
    _FOR_FLOAT16: "Cast",
}


@dataclass(frozen=True)
class _Step:
    names: Sequence[str]  # several if their changes cannot be told apart
    graph: Stage


class Tracer:
    def __init__(self, driver: Driver, program: Program, job: Job) -> None:
        self._driver, self._job, self._settings = driver, job, settings_for(job.options)
        self._model = driver.stage(program.source, job)
        self._weights: dict[str, bytes] = {}
        self._steps = [_Step(["input"], Stage(program.source, self._weights))]
        driver.require_known_names(self._settings, job)
        self._names = optimizers.optional(driver.transformers(self._settings, job))
        self._graphs: dict[frozenset[str], Stage | Failure] = {}

    def trace(self, toolchain: str, complete: bool) -> Trace:
        whole, start = self._with(self._names), self._with([])
        if isinstance(start, Failure):
            if isinstance(whole, Failure):
                if _LOADED not in self._driver.log_of(self._model, self._settings, self._job):
                    raise whole
            else:
                self._steps.append(_Step([LOADING, *self._candidates()], whole))
            stopped_in = None
        else:
            self._add_loading(start)
            stopped_in = self._add_optimisers(start, whole)
        edits = [
            Edit(step.names[-1], compress(step.graph.text), together_with=tuple(step.names[:-1]))
            for step in self._steps
        ]
        backend = str(self._job.options.backend)
        trailer = packed([step.graph for step in self._steps], self._weights) if complete else ""
        if not isinstance(whole, Failure):
            return Trace(toolchain, backend, edits, ONNX_TEXT, trailer=trailer)
        return Trace(
            toolchain, backend, edits, ONNX_TEXT, whole.verdict, whole.message, stopped_in, trailer
        )

    def _add_loading(self, start: Stage) -> None:
        """What always runs is shown first, though the casts are really dealt with last."""
        given = self._steps[0].graph
        if given.structure == start.structure:
            return
        changed = {*(given.ops - start.ops), *(start.ops - given.ops)}
        names = [name for name, op in _TELLTALE.items() if op in changed][::-1]
        if not (given.computes_in_float16 or start.computes_in_float16):
            names = [name for name in names if name != _FOR_FLOAT16]
        is_explained = names and changed <= set(_TELLTALE.values())
        self._steps.append(_Step(names if is_explained else [LOADING, *names], start))

    def _add_optimisers(self, current: Stage, whole: Stage | Failure) -> str | None:
        """Enable the optimisers one by one, and return the one with which that fails, if any."""
        enabled: list[str] = []
        waiting = self._candidates()
        while not _same(current, whole):
            position = bisect_left(
                range(len(waiting)),
                True,
                key=lambda n: not _same(current, self._with([*enabled, *waiting[: n + 1]])),
            )
            if position == len(waiting):
                # Some change the graph and log that they did not, and some fail only in company.
                others = [name for name in self._names if name not in (*enabled, *waiting)]
                if not others:
                    return None
                waiting = [name for name in self._names if name not in enabled]
                continue
            new = [waiting[position]]
            if _same(current, self._with([*enabled, *new])):
                new = waiting[: position + 1]
            after = self._with([*enabled, *new])
            if isinstance(after, Failure):
                if isinstance(whole, Failure):
                    return self._failing(current, new[-1], enabled)
                # It fails only without the others, so the rest cannot be told apart.
                self._steps.append(_Step(waiting[position:][::-1], whole))
                return None
            self._steps += self._apart(current, after, new, enabled)
            current, enabled = after, [*enabled, *new]
            waiting = [name for name in waiting if name not in new]
        return None

    def _apart(
        self, before: Stage, after: Stage, new: list[str], earlier: list[str]
    ) -> list[_Step]:
        if (
            not earlier
            or len(new) > 1
            or isinstance(alone := self._optimised(before, new), Failure)
        ):
            return [_Step(new, after)]
        if _same(alone, after):
            return [_Step(new, after)]
        steps, _ = self._replayed(_Step(new, alone), [*earlier, *new], after)
        if _same(steps[-1].graph, after):
            return [*steps[:-1], _Step(steps[-1].names, after)]
        others = dict.fromkeys(step.names[0] for step in steps if step.names != new)
        return [_Step([*others, *new], after)]

    def _failing(self, before: Stage, new: str, earlier: list[str]) -> str:
        """Return the optimiser in which making the session fails.

        An earlier optimiser may be the one that fails, on what the new one made.
        """
        if not earlier or isinstance(alone := self._optimised(before, [new]), Failure):
            return new
        steps, failing = self._replayed(_Step([new], alone), [*earlier, new], None)
        if failing:
            self._steps += steps
        return failing or new

    def _replayed(
        self, first: _Step, names: list[str], goal: Stage | None
    ) -> tuple[list[_Step], str | None]:
        """The steps of running each alone in turn, and the one that failed, if any."""
        steps, in_order = [first], sorted(names, key=self._names.index)
        start = in_order.index(first.names[0]) + 1
        idle = 0
        for name in (in_order[start:] + in_order[:start]) * MOST_ROUNDS:
            if idle == len(names) or (goal and _same(steps[-1].graph, goal)):
                break
            if isinstance(graph := self._optimised(steps[-1].graph, [name]), Failure):
                return steps, name
            idle = idle + 1 if _same(graph, steps[-1].graph) else 0
            if not idle:
                steps.append(_Step([name], graph))
        return steps, None

    def _candidates(self) -> list[str]:
        """Those that the log says did something, with their rules; all, if it does not say."""
        logged = optimizers.logged(self._driver.log_of(self._model, self._settings, self._job))
        if not logged or isinstance(self._with(self._names), Failure):
            return list(self._names)
        active = optimizers.optional([name for name, modified in logged.items() if modified])
        return [name for name in self._names if name in active]

    def _with(self, enabled: Sequence[str]) -> Stage | Failure:
        """The program's graph with only these optimisers."""
        key = frozenset(enabled)
        if key not in self._graphs:
            self._graphs[key] = self._optimised(None, enabled)
        return self._graphs[key]

    def _optimised(self, graph: Stage | None, enabled: Sequence[str]) -> Stage | Failure:
        """What only these optimisers make of a saved graph, or else of the program."""
        model = self._model
        if graph:
            model = self._job.folder / "step.onnx"
            model.write_bytes(graph.source)
        disabled = [*self._settings["disabled"], *optimizers.all_but(enabled, self._names)]
        settings: Settings = {**self._settings, "disabled": disabled}
        try:
            return Stage(self._driver.optimised(model, settings, self._job), self._weights)
        except Failure as failure:
            if not failure.verdict.failed:
                raise
            return failure


def _same(one: Stage | Failure, other: Stage | Failure) -> bool:
    return isinstance(one, Stage) and isinstance(other, Stage) and one.structure == other.structure
