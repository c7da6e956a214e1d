"""Make programs out of parts of a program, fed with the values that the whole gave them."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from kit.analysis.check.bug import Bug
from kit.analysis.check.preparing import call_on
from kit.analysis.check.reference import with_recorded_values
from kit.analysis.reduce.evaluating import Evaluator
from kit.compilers.capabilities import Editing, require
from kit.compilers.registry import open_build
from kit.core.errors import CannotRun, Failure, KitError
from kit.core.graph import NO_FUNCTION, Cut, Graph, Nested
from kit.core.program import Program
from kit.core.setup import Setup
from kit.core.values.arrays import Array, Arrays
from kit.execution.job import Job


class Slicer:
    """The parts of a bug's program. A step is a node that computes a tensor from others.

    Expected values come from the format's own evaluator, from `good`, or from an interpreter.
    Raises `Failure` if the program cannot be taken apart.
    """

    def __init__(self, bug: Bug, good: Setup | None) -> None:
        self.program, self.graph = bug.program, _graph_of(bug.program, bug.setup)
        self._bug, self._good = bug, good
        self._evaluate = Evaluator(bug, good).outputs
        self._needs_values = bug.outcome.failed_at_run_time
        graph = self.graph
        self.producer = {name: i for i, node in enumerate(graph.nodes) for name in node.outputs}
        # Constants and other helpers are not chosen; they follow the nodes that need them.
        self.steps = [
            index
            for index, node in enumerate(graph.nodes)
            if node.inputs and graph.tensors.keys() & node.outputs
        ]
        self.intermediates = [
            name for i in self.steps for name in graph.nodes[i].outputs if name in graph.tensors
        ]

        self._inputs = _inputs_of(bug)
        self._values: dict[str, Array] = dict(zip(graph.inputs, self._inputs or (), strict=False))
        whole = self._extract(self.steps, self.intermediates) if self.intermediates else None
        recorded = self._evaluate(whole) if whole else None
        self._has_recording = recorded is not None
        if recorded is not None:
            self._values.update(zip(self.intermediates, recorded, strict=True))

    def of(self, program: Program) -> "Slicer":
        """The slicer of a program that came from this one."""
        return Slicer(replace(self._bug, program=program), self._good)

    @property
    def size(self) -> int:
        return self.graph.size if isinstance(self.graph, Nested) else len(self.graph.nodes)

    @property
    def can_run(self) -> bool:
        return self._inputs is not None

    def with_source(self, source: bytes, same_inputs: bool = True) -> Program:
        return self._program(source, self._inputs if same_inputs else None)

    def part(self, steps: Sequence[int], outputs: Sequence[str] | None = None) -> Program | None:
        """These steps alone. By default, every value that leaves them is an output."""
        outputs = self.leaving(steps) if outputs is None else outputs
        if not (program := self._extract(steps, outputs)):
            return None
        is_recorded = self._has_recording and self._values.keys() >= set(outputs)
        if is_recorded and program.inputs is not None:
            return with_recorded_values(program, tuple(self._values[name] for name in outputs))
        return self.with_reference(program)

    @property
    def has_unused_parts(self) -> bool:
        """Whether there is an input or a constant that nothing uses."""
        nodes = self.graph.nodes
        used = {*self.graph.outputs, *(name for node in nodes for name in node.inputs)}
        has_unused_node = any(used.isdisjoint(node.outputs) for node in nodes)
        return has_unused_node or not used.issuperset(self.graph.inputs)

    def leaving(self, steps: Sequence[int]) -> list[str]:
        """The tensors of these steps that something else uses, or that nothing does."""
        nodes, inside = self.graph.nodes, set(steps)
        used_inside = {name for i in inside for name in nodes[i].inputs}
        used_outside = {
            name for i, node in enumerate(nodes) if i not in inside for name in node.inputs
        }
        used_outside.update(self.graph.outputs)
        used = used_inside | used_outside
        made = [[name for name in nodes[i].outputs if name in self.graph.tensors] for i in steps]
        return [
            name
            for names in made
            for name in names
            if name in used_outside or used.isdisjoint(names)
        ]

    def bypassed(self) -> Iterator[Program]:
        """The program with one step left out, where one of its inputs can stand for its result."""
        types = self.graph.tensors
        for step in self.steps:
            node = self.graph.nodes[step]
            same = [name for name in node.inputs if types.get(name) == types.get(node.outputs[0])]
            if len(node.outputs) == 1 and same and node.outputs[0] not in self.graph.outputs:
                others = [i for i in self.steps if i != step]
                if program := self._extract(others, self.graph.outputs, {node.outputs[0]: same[0]}):
                    yield program

    def varied(self) -> Iterator[Program]:
        """The program with smaller shapes, or in a simpler form."""
        for source, inputs in self.graph.variations(self._inputs):
            yield self._program(source, inputs)

    def with_reference(self, program: Program) -> Program | None:
        """Return the program with fresh expected values; None if it is invalid or lacks them."""
        if (outputs := self._evaluate(program)) is not None:
            return with_recorded_values(program, outputs)
        # An evaluator that took the whole refuses only a part that makes no sense.
        is_invalid = self._has_recording and not program.handler.is_opaque
        return None if self._needs_values or is_invalid else program

    def _extract(
        self,
        steps: Collection[int],
        outputs: Sequence[str],
        aliases: Mapping[str, str] | None = None,
    ) -> Program | None:
        graph, aliases = self.graph, aliases or {}
        kept: set[int] = set()
        needed: set[str] = set()
        pending, chosen = list(outputs), set(steps)
        while pending:
            name = pending.pop()
            name = aliases.get(name, name)
            producer = self.producer.get(name)
            if producer is not None and (producer in chosen or name not in graph.tensors):
                if producer not in kept:
                    kept.add(producer)
                    pending += graph.nodes[producer].inputs
            elif name in graph.tensors or name in graph.inputs:
                needed.add(name)
        if not kept:
            return None
        needed -= {name for index in kept for name in graph.nodes[index].outputs}
        ordered = [name for name in (*graph.inputs, *self.producer) if name in needed]
        try:
            cut = Cut(sorted(kept), ordered, outputs, aliases)
            source, names = graph.extract(cut, self._values)
        except Failure:
            return None
        if not self._values.keys() >= set(names):
            return self._program(source, None)
        return self._program(source, tuple(self._values[name] for name in names))

    def _program(self, source: bytes, inputs: Arrays | None) -> Program:
        whole = self.program
        part = Program(whole.format, source, inputs, function=whole.function, notes=whole.notes)
        return replace(part, parameters=whole.parameters)


def _graph_of(program: Program, setup: Setup) -> Graph:
    if graph := program.handler.graph(program.source):
        return graph
    with Job(setup.options) as job:
        build = require(open_build(setup.toolchain), Editing, setup.toolchain)
        try:
            return build.graph(program, job)
        except CannotRun:
            # A module with nothing to call has no data flow, but may have much to delete.
            with suppress(Failure, KitError):
                return build.graph(replace(program, function=NO_FUNCTION), job)
            raise


def _inputs_of(bug: Bug) -> Arrays | None:
    try:
        return call_on(bug.program, bug.setup).inputs
    except (Failure, KitError):
        return None
