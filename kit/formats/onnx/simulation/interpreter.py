"""Walk a graph node by node, with a given arithmetic."""

from collections import ChainMap
from collections.abc import Mapping, MutableMapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import onnx
from onnx import numpy_helper

from kit.core.judging.op_classes import OpClass
from kit.core.values.arrays import Array, DType, narrowest
from kit.formats.onnx.simulation import definitions, operators
from kit.formats.onnx.simulation.arithmetic import Arithmetic, Operation
from kit.formats.onnx.simulation.choices import Chooser
from kit.formats.onnx.simulation.kernels import NodeEvaluator, Opsets, type_proto
from kit.formats.onnx.simulation.undefined import find_undefined

# Narrower floats are only stored and converted, exactly as ONNX says, so they stay as they are.
_COMPUTED_TYPES = ("float64", "float32", "float16", "bfloat16")
_LAST_OPSET_OF_BATCHED_SCAN = 8


@dataclass(frozen=True)
class Value:
    data: Any  # an array, a list of arrays for a sequence, or None for an absent optional
    dtype: DType | None = None  # the declared type, if it is a float that is held in f64

    @classmethod
    def of(cls, data: Any, dtype: DType | None = None) -> "Value":
        """Return the data as a value.

        `dtype` is the declared type, where that is not the array's own.
        """
        if isinstance(data, list):
            items = [cls.of(item, dtype) for item in data]
            return cls([item.data for item in items], items[0].dtype if items else dtype)
        if data is None:
            return cls(None)
        array = np.asarray(data)
        if array.dtype.name not in _COMPUTED_TYPES:
            return cls(array)
        return cls(np.asarray(array, np.float64), array.dtype if dtype is None else dtype)


@dataclass
class Trial:
    """One evaluation's settings, and what it came across."""

    arithmetic: Arithmetic
    widest: DType | None = None  # a compiler may compute wider types in this one
    chooser: Chooser = field(default_factory=Chooser)


Scope = MutableMapping[str, Value]


class Interpreter:
    """One graph. Its kernels are made on first use, and serve every trial."""

    def __init__(self, graph: onnx.GraphProto, opsets: Opsets) -> None:
        self.graph = graph
        self._weights = {t.name: Value.of(numpy_helper.to_array(t)) for t in graph.initializer}
        cast = {node.output[0] for node in graph.node if node.op_type == "Cast"}
        self._nodes = [
            _Node(node, opsets, node.op_type == "Cast" and node.input[0] in cast)
            for node in graph.node
        ]

    def run(self, inputs: Mapping[str, Value], outer: Scope, trial: Trial) -> list[Value]:
        scope = ChainMap({**self._weights, **inputs}, outer)
        for node in self._nodes:
            scope.update(zip(filter(None, node.proto.output), node.run(scope, trial), strict=True))
        return [scope[output.name] for output in self.graph.output]

    def call(self, inputs: Sequence[Value], outer: Scope, trial: Trial) -> list[Value]:
        names = (value.name for value in self.graph.input)
        return self.run(dict(zip(names, inputs, strict=True)), outer, trial)


class _Node:
    def __init__(self, proto: onnx.NodeProto, opsets: Opsets, is_cast_of_a_cast: bool) -> None:
        self.proto, self._opsets, self._is_cast_of_a_cast = proto, opsets, is_cast_of_a_cast
        self._kernel: NodeEvaluator | None = None
        self._definition: Interpreter | None = None
        self._result_types: dict[str, DType] = {}
        self._result_size = 0
        self._input_names: list[str] = []

    def run(self, scope: Scope, trial: Trial) -> list[Value]:
        inputs = [scope[name] if name else Value(None) for name in self.proto.input]
        match self.proto.op_type:
            case "If":
                branch = "then_branch" if inputs[0].data.item() else "else_branch"
                return self._bodies[branch].call([], scope, trial)
            case "Loop":
                return _loop(self._bodies["body"], inputs, scope, trial)
            case "Scan" if self._opsets[""] > _LAST_OPSET_OF_BATCHED_SCAN:
                attributes = operators.attributes_of(self.proto)
                return _scan(self._bodies["body"], inputs, attributes, scope, trial)
        if not self._kernel:
            self._prepare(scope)
        given = arrays = [value.data for value in inputs]
        declared = inputs[0].dtype if inputs else None
        # Arithmetic may be done in a wider type. Between two casts there is none to widen.
        if self._is_cast_of_a_cast and declared is not None:
            given = arrays = [within_range(given[0], declared)]
        found = find_undefined(self.proto, given, self._opsets[""], declared)
        for undefined in found:
            arrays = list(undefined.safe_inputs or arrays)
        if self._definition:
            results = self._definition.run({}, scope, trial)
        else:
            results = self._compute(inputs, arrays, trial)
        made = iter(results)
        outputs = [next(made).data if name else None for name in self.proto.output]
        chosen = trial.chooser.choose(self.proto, given, outputs, found)
        named = (data for name, data in zip(self.proto.output, chosen, strict=True) if name)
        return [replace(value, data=data) for value, data in zip(results, named, strict=True)]

    @cached_property
    def _bodies(self) -> dict[str, Interpreter]:
        graphs = (each for each in self.proto.attribute if each.HasField("g"))
        return {each.name: Interpreter(each.g, self._opsets) for each in graphs}

    @cached_property
    def _is_exact(self) -> bool:
        return operators.is_exact(self.proto)

    def _prepare(self, scope: Scope) -> None:
        given = {name: scope[name] for name in self.proto.input if name}
        present = {name: value for name, value in given.items() if value.data is not None}
        types = {name: type_proto(v.data, v.dtype, shaped=True) for name, v in present.items()}
        self._result_types = definitions.result_types(self.proto, self._opsets, types)
        has_floats = any(value.dtype is not None for value in given.values())
        is_composite = not operators.is_classified(self.proto.op_type) and not self._is_exact
        if has_floats and is_composite:
            self._definition = self._working_definition(scope, types)
        needs_f64 = any(v.dtype is not None and v.dtype == np.float64 for v in given.values())
        node = self._widened()
        for position, name in enumerate(self.proto.input):
            # Each place needs a name of its own, since only one may be given a safe index.
            if name in given and given[name].dtype is None and name in node.input[:position]:
                node.input[position] = f"{name} again at {position}"
        self._input_names = list(node.input)
        self._kernel = NodeEvaluator(node, self._opsets, needs_f64)

    def _working_definition(
        self, scope: Scope, types: Mapping[str, onnx.TypeProto]
    ) -> Interpreter | None:
        try:
            if expanded := definitions.expand(self.proto, self._opsets, types):
                definition = Interpreter(*expanded)
                definition.run({}, scope, Trial(Arithmetic()))
                return definition
        except Exception:  # not every definition suits every opset and type; the kernel will do
            pass
        return None

    def _widened(self) -> onnx.NodeProto:
        """Return the node with any cast to a float made one to f64; the trial rounds."""
        node = onnx.NodeProto()
        node.CopyFrom(self.proto)
        for attribute in node.attribute:
            is_target = node.op_type == "Cast" and attribute.name == "to"
            if (
                is_target
                and onnx.helper.tensor_dtype_to_np_dtype(attribute.i).name in _COMPUTED_TYPES
            ):
                attribute.i = onnx.TensorProto.DOUBLE
        return node

    def _compute(self, inputs: list[Value], arrays: list[Any], trial: Trial) -> list[Value]:
        declared = narrowest(*(value.dtype for value in inputs))
        dtype = narrowest(self._result_types.get(self.proto.output[0], declared))
        if OpClass.JUMP in operators.classes_of(self.proto.op_type):
            dtype = declared
        operation = None
        if dtype is not None and dtype.name in _COMPUTED_TYPES and not self._is_exact:
            working = narrowest(dtype, trial.widest) or dtype
            operation = Operation(self.proto, working, arrays, self._result_size)
            arrays = list(trial.arithmetic.inputs(operation))

        assert self._kernel
        outputs = self._kernel(self._by_name(arrays))
        names = filter(None, self.proto.output)
        results = [
            Value.of(output, self._result_types.get(name, declared))
            for name, output in zip(names, outputs, strict=True)
        ]
        if operation:
            # The trial without errors comes first, and finds out how long the sums are.
            self._result_size = int(np.size(results[0].data)) if _is_tensor(results[0]) else 0
            operation = replace(operation, inputs=arrays, results=self._result_size)
            results = [_rounded(value, operation, trial) for value in results]
        return results

    def _by_name(self, arrays: Sequence[Any]) -> dict[str, Any]:
        pairs = zip(self._input_names, arrays, strict=True)
        # Where one value is given twice, the first place's errors count.
        return dict(reversed([(name, array) for name, array in pairs if name]))


def within_range(data: Array, dtype: DType) -> Array:
    """Return the values unrounded, with an infinity for each that is too large for `dtype`."""
    narrow = data.astype(dtype)
    return np.where(np.isfinite(narrow), data, narrow.astype(np.float64))


def _is_tensor(value: Value) -> bool:
    return isinstance(value.data, np.ndarray)


def _rounded(value: Value, operation: Operation, trial: Trial) -> Value:
    if value.dtype is None or not _is_tensor(value):
        return value
    dtype = narrowest(value.dtype, trial.widest) or value.dtype
    return replace(value, data=np.asarray(trial.arithmetic.result(operation, value.data, dtype)))


def _loop(body: Interpreter, inputs: list[Value], scope: Scope, trial: Trial) -> list[Value]:
    limit, condition, *carried = inputs
    is_conditional = condition.data is not None
    condition = condition if is_conditional else Value(np.array(True))
    rows: list[list[Value]] = []
    while limit.data is None or len(rows) < limit.data.item():
        if is_conditional and not condition.data.item():
            break
        iteration = Value(np.array(len(rows), np.int64))
        condition, *results = body.call([iteration, condition, *carried], scope, trial)
        carried, scanned = results[: len(carried)], results[len(carried) :]
        rows.append(scanned)
    return [*carried, *_stacked(rows, len(body.graph.output) - 1 - len(carried))]


def _scan(
    body: Interpreter, inputs: list[Value], attributes: dict[str, Any], scope: Scope, trial: Trial
) -> list[Value]:
    def setting(name: str, position: int) -> int:
        return int(attributes[name][position]) if name in attributes else 0

    states = len(inputs) - attributes["num_scan_inputs"]
    carried, sequences = inputs[:states], []
    for position, value in enumerate(inputs[states:]):
        steps = np.moveaxis(value.data, setting("scan_input_axes", position), 0)
        ordered = steps[::-1] if setting("scan_input_directions", position) else steps
        sequences.append([replace(value, data=np.asarray(step)) for step in ordered])
    rows = []
    for elements in zip(*sequences, strict=True):
        results = body.call([*carried, *elements], scope, trial)
        carried = results[:states]
        rows.append(results[states:])
    outputs = []
    for position, value in enumerate(_stacked(rows, len(body.graph.output) - states)):
        data = value.data[::-1] if setting("scan_output_directions", position) else value.data
        axis = setting("scan_output_axes", position)
        outputs.append(replace(value, data=np.moveaxis(data, 0, axis)))
    return [*carried, *outputs]


def _stacked(rows: list[list[Value]], columns: int) -> list[Value]:
    return [
        Value(np.array([row[n].data for row in rows]), rows[0][n].dtype if rows else None)
        for n in range(columns)
    ]
