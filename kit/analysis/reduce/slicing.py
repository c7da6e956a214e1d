"""Make programs out of parts of a program, fed with the values that the whole gave them."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace

from kit.analysis.bisect.good import Setup
from kit.analysis.check.compile import Executable
from kit.analysis.check.reference import Call, evaluate_onnx, inputs_of
from kit.compilers.registry import open_compiler
from kit.core.errors import Failure, KitError
from kit.core.graph import Cut, Graph
from kit.core.judging.compare import Reference
from kit.core.judging.rounding import measure_slack
from kit.core.outcome import Outcome
from kit.core.program import RECORDED, Program
from kit.core.values.arrays import Array, Arrays
from kit.execution.job import Job
from kit.formats.onnx.source import signature_of


class Slicer:
    """`oracle` computes the reference of programs that onnxruntime cannot, which is all MLIR."""

    def __init__(
        self, program: Program, graph: Graph, bad: Setup, failure: Outcome, oracle: Setup | None
    ) -> None:
        self.program, self.graph = program, graph
        self._bad, self._oracle = bad, oracle
        self._needs_values = failure._at_run_time
        self.producer = {name: i for i, node in enumerate(graph.nodes) for name in node.outputs}
        # Constants and other helpers are not chosen; they follow the nodes that need them.
        self.steps = [
            i
            for i, node in enumerate(graph.nodes)
            if node.inputs and graph.tensors.keys() & node.outputs
        ]
        self._inputs = inputs_of(program, bad.toolchain, bad.config)
        self._values: dict[str, Array] = dict(zip(graph.inputs, self._inputs or (), strict=False))
        self._slack: dict[str, Array] = {}
        self.watched = [
            name for i in self.steps for name in graph.nodes[i].outputs if name in graph.tensors
        ]
        whole = self._extract(self.steps, self.watched) if self.watched else None
        if whole and (reference := self._evaluate(whole)):
            self._values.update(zip(self.watched, reference.outputs, strict=True))
            self._slack.update(zip(self.watched, reference.slack or (), strict=False))

    @classmethod
    def of(
        cls, program: Program, bad: Setup, failure: Outcome, oracle: Setup | None
    ) -> "Slicer | None":
        """None if the program cannot be taken apart."""
        try:
            if program.format == "onnx":
                from kit.formats.onnx.graph import OnnxGraph

                return cls(program, OnnxGraph(program.source), bad, failure, oracle)
            with Job(bad.config) as job:
                graph = open_compiler(bad.toolchain).graph(program, job)
            return cls(program, graph, bad, failure, oracle) if graph else None
        except Failure:
            return None

    def part(self, steps: Sequence[int], outputs: Sequence[str] | None = None) -> Program | None:
        """These steps alone. By default, every value that leaves them is an output."""
        outputs = self.leaving(steps) if outputs is None else outputs
        program = self._extract(steps, outputs)
        if program and all(name in self._slack for name in outputs) and program.inputs is not None:
            expected, slack = (
                tuple(side[n] for n in outputs) for side in (self._values, self._slack)
            )
            return replace(program, expected=expected, _slack=slack, _origin=RECORDED)
        return program and self.with_reference(program)

    @property
    def has_unused_parts(self) -> bool:
        """Whether there is an input or a constant that nothing uses."""
        nodes = self.graph.nodes
        used = {*self.graph.outputs, *(name for node in nodes for name in node.inputs)}
        return not used.issuperset(self.graph.inputs) or any(
            used.isdisjoint(n.outputs) for n in nodes
        )

    def leaving(self, steps: Sequence[int]) -> list[str]:
        nodes, inside = self.graph.nodes, set(steps)
        used_inside = {name for i in inside for name in nodes[i].inputs}
        used_outside = {
            name for i, node in enumerate(nodes) if i not in inside for name in node.inputs
        }
        used_outside.update(self.graph.outputs)
        made = [[name for name in nodes[i].outputs if name in self.graph.tensors] for i in steps]
        return [
            name
            for names in made
            for name in names
            if name in used_outside or not used_inside.intersection(names)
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
        for source, inputs in self.graph.variations(self._inputs):
            yield self._program(source, inputs)

    def with_reference(self, program: Program) -> Program | None:
        """With a fresh reference; None if the program is invalid, or needs one and has none."""
        if reference := self._evaluate(program):
            return replace(
                program, expected=reference.outputs, _slack=reference.slack, _origin=RECORDED
            )
        invalid = self._slack and program.format == "onnx"  # the whole did evaluate
        return None if self._needs_values or invalid else program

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
                pending += () if producer in kept else graph.nodes[producer].inputs
                kept.add(producer)
            elif name in graph.tensors or name in graph.inputs:
                needed.add(name)
        made = {name for index in kept for name in graph.nodes[index].outputs}
        ordered = [name for name in (*graph.inputs, *self.producer) if name in needed - made]
        if not kept:
            return None
        try:
            source, names = graph.extract(
                Cut(sorted(kept), ordered, outputs, aliases), self._values
            )
        except Failure:
            return None
        known = all(name in self._values for name in names)
        return self._program(source, tuple(self._values[name] for name in names) if known else None)

    def _program(self, source: bytes, inputs: Arrays | None) -> Program:
        return Program(
            self.program.format,
            source,
            inputs,
            function=self.program.function,
            _notes=self.program._notes,
        )

    def _evaluate(self, program: Program) -> Reference | None:
        if program.inputs is None:
            return None
        try:
            if program.format == "onnx":
                call = Call(signature_of(program.source), program.inputs)
                return evaluate_onnx(
                    program, call, self._bad.config, second_opinion=False
                ).reference
            if not self._oracle:
                return None
            module = Executable(program, self._oracle.toolchain, self._oracle.config)
            outputs = module._run(program.inputs)
            return Reference(outputs, RECORDED, measure_slack(module._run, program.inputs, outputs))
        except (Failure, KitError):
            return None
