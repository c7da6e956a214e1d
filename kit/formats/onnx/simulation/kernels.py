"""Run one node on arrays, at the highest precision for which an evaluator has a kernel."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import onnx
import onnxruntime
from onnx import helper

from kit.core.values.arrays import Array, DType, as_array
from kit.formats.onnx import numpy_ops

IR_VERSION = 10
Opsets = Mapping[str, int]


def _onnxruntime(model: onnx.ModelProto) -> Any:
    options = onnxruntime.SessionOptions()
    # The reference should be the operators as written, not another optimiser's view of them.
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 4
    options.intra_op_num_threads = 1
    options.enable_cpu_mem_arena = False
    return onnxruntime.InferenceSession(
        model.SerializeToString(), options, providers=["CPUExecutionProvider"]
    )


# Each takes a model, and gives a session with onnxruntime's `run`.
EVALUATORS: dict[str, Callable[[onnx.ModelProto], Any]] = {
    "onnxruntime": _onnxruntime,
    "onnx.reference": numpy_ops.evaluator,
}


def use_only(names: Sequence[str]) -> None:
    """Leave out the other evaluators for the rest of this process, which serves one request."""
    for name in EVALUATORS.keys() - set(names):
        del EVALUATORS[name]


def tensors_in(value: Any) -> list[Array]:
    """A sequence stands for its tensors, and an absent optional for none."""
    if isinstance(value, list | tuple):
        return [tensor for item in value for tensor in tensors_in(item)]
    return [] if value is None else [as_array(value)]


def schema_of(node: onnx.NodeProto, opsets: Opsets) -> onnx.defs.OpSchema | None:
    try:
        return onnx.defs.get_schema(node.op_type, opsets[node.domain], node.domain)
    except (onnx.defs.SchemaError, KeyError):
        return None


def type_proto(value: Any, dtype: DType | None = None, shaped: bool = False) -> onnx.TypeProto:
    """The type of an array or a list of them; with `dtype`, as if that were the element type."""
    if isinstance(value, list):
        return helper.make_sequence_type_proto(
            type_proto(value[0] if value else np.zeros(0), dtype)
        )
    element = helper.np_dtype_to_tensor_dtype(np.asarray(value).dtype if dtype is None else dtype)
    return helper.make_tensor_type_proto(element, np.shape(value) if shaped else None)


def one_node_model(
    node: onnx.NodeProto, opsets: Opsets, types: Mapping[str, onnx.TypeProto]
) -> onnx.ModelProto:
    inputs = [helper.make_value_info(name, kind) for name, kind in types.items()]
    outputs = [helper.make_empty_tensor_value_info(name) for name in node.output if name]
    return helper.make_model(
        helper.make_graph([node], "node", inputs, outputs),
        opset_imports=[helper.make_opsetid(*opset) for opset in opsets.items()],
        ir_version=IR_VERSION,
    )


class NodeEvaluator:
    """Evaluates one node.

    Call it with the node's inputs by name, floats as f64. It returns the outputs that exist.
    """

    def __init__(self, node: onnx.NodeProto, opsets: Opsets, needs_f64: bool) -> None:
        self._node, self._opsets = node, opsets
        self._candidates = [("onnxruntime", "float64"), ("onnx.reference", "float64")]
        # onnx.reference is slow, so onnxruntime in f32 comes before it where f32 is enough.
        self._candidates.insert(2 if needs_f64 else 1, ("onnxruntime", "float32"))
        self._candidates.append(("onnx.reference", "float32"))
        self._candidates = [each for each in self._candidates if each[0] in EVALUATORS]
        self._run: Callable[[Mapping[str, Any]], Sequence[Any]] | None = None

    def __call__(self, inputs: Mapping[str, Any]) -> Sequence[Any]:
        if self._run:
            return self._run(inputs)
        problem: Exception | None = None
        for evaluator, dtype in self._candidates:
            try:
                run = self._start(evaluator, np.dtype(dtype), inputs)
                outputs = run(inputs)
            except Exception as error:  # each library has its own family of errors
                problem = error
            else:
                self._run = run
                return outputs
        raise NotImplementedError(f"no evaluator runs {self._node.op_type}: {problem}")

    def _start(
        self, evaluator: str, dtype: DType, example: Mapping[str, Any]
    ) -> Callable[[Mapping[str, Any]], Sequence[Any]]:
        def cast(value: Any) -> Any:
            if isinstance(value, list):
                return [cast(item) for item in value]
            is_wide = value is not None and value.dtype == np.float64
            return np.asarray(value, dtype) if is_wide else value

        opsets = dict(self._opsets)
        schema = schema_of(self._node, opsets)
        if evaluator == "onnxruntime" and schema:  # it may not know the model's newer opset
            opsets[self._node.domain] = max(schema.since_version, min(opsets[self._node.domain], 7))
        types = {name: type_proto(cast(value)) for name, value in example.items()}
        session = EVALUATORS[evaluator](one_node_model(self._node, opsets, types))
        return lambda inputs: session.run(None, {k: cast(v) for k, v in inputs.items()})
