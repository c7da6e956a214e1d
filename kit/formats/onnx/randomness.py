"""Which outputs of an ONNX model depend on chance. ONNX fixes no generator for a seed."""

import contextlib
from typing import Any

import numpy as np
import onnx

from kit.core.values.arrays import Arrays
from kit.formats.onnx.inlining import inlined
from kit.formats.onnx.source import graph_inputs

_RANDOM_OPS = ("Random", "Bernoulli", "Multinomial")


def random_outputs(model: onnx.ModelProto, inputs: Arrays) -> dict[int, str]:
    """Return the operator that makes each random output so, by the output's position."""
    with contextlib.suppress(RuntimeError):  # the calls are then followed without their arguments
        model = inlined(model)
    graph = model.graph
    known: dict[str, Any] = {tensor.name: tensor for tensor in graph.initializer}
    known.update(zip((value.name for value in graph_inputs(graph)), inputs, strict=False))
    functions = {function.name: function for function in model.functions}

    def cause(node: onnx.NodeProto) -> str | None:
        if node.op_type == "Constant" and node.attribute and not node.attribute[0].ref_attr_name:
            known[node.output[0]] = onnx.helper.get_attribute_value(node.attribute[0])
        if node.op_type.startswith(_RANDOM_OPS) or _drops_at_random(node, known):
            return str(node.op_type)
        inner = [n for a in node.attribute for g in (a.g, *a.graphs) for n in g.node]
        inner += functions[node.op_type].node if node.op_type in functions else ()
        causes = (*map(tainted.get, node.input), *map(cause, inner))
        return next(filter(None, causes), None)

    tainted: dict[str, str] = {}
    for node in graph.node:
        if operator := cause(node):
            tainted.update((name, operator) for name in node.output if name)
    return {i: tainted[out.name] for i, out in enumerate(graph.output) if out.name in tainted}


def _drops_at_random(node: onnx.NodeProto, known: dict[str, Any]) -> bool:
    if node.op_type != "Dropout":
        return False
    _, ratio, training = [*node.input, "", ""][:3]
    return bool(training) and not any(_is_zero(known.get(name)) for name in (ratio, training))


def _is_zero(value: Any) -> bool:
    value = onnx.numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else value
    return value is not None and not np.any(value)
