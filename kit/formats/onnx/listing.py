"""An ONNX model for people to read and search: its ops, and its text with every weight."""

import contextlib
import math

import onnx

from kit.core.errors import KitError
from kit.formats.onnx.source import all_nodes, as_text, read_text

MOST_VALUES_OF_A_SHAPE = 64


def ops_in(source: bytes) -> set[str]:
    return {node.op_type for node in all_nodes(onnx.load_model_from_string(source))}


def settings_in(source: bytes) -> set[str]:
    """Attributes of words or integers, as in `Pad mode=wrap`, and each op's number of outputs."""
    kinds = (onnx.AttributeProto.STRING, onnx.AttributeProto.INT, onnx.AttributeProto.INTS)
    found = set()
    for node in all_nodes(onnx.load_model_from_string(source)):
        found.add(f"{node.op_type} outputs={len(list(filter(None, node.output)))}")
        for each in node.attribute:
            if each.type in kinds:
                value = each.s.decode(errors="replace") or ",".join(map(str, each.ints)) or each.i
                found.add(f"{node.op_type} {each.name}={value}")
    return found


def typed_ops_in(source: bytes) -> set[str]:
    """Each op with the element type of its first input, and again if that is empty or dynamic."""
    model = onnx.load_model_from_string(source)
    for weights in model.graph.initializer:
        if math.prod(weights.dims) > MOST_VALUES_OF_A_SHAPE:
            weights.ClearField("raw_data")  # inference would copy them, and needs none
    with contextlib.suppress(onnx.shape_inference.InferenceError, onnx.checker.ValidationError):
        model = onnx.shape_inference.infer_shapes(model)
    graph = model.graph
    types = {v.name: v.type.tensor_type for v in (*graph.input, *graph.value_info, *graph.output)}
    for each in graph.initializer:
        types[each.name] = onnx.helper.make_tensor_type_proto(each.data_type, each.dims).tensor_type
    found = set()
    for node in graph.node:
        if not node.input or not (first := types.get(node.input[0])):
            continue
        found.add(f"{node.op_type} {onnx.TensorProto.DataType.Name(first.elem_type).lower()}")
        for dimension in first.shape.dim:
            if not dimension.dim_value:
                found.add(
                    f"{node.op_type} {'empty' if dimension.HasField('dim_value') else 'dynamic'}"
                )
    return found


def exact_text(source: bytes) -> str | None:
    """The model in ONNX's text syntax; None if that would lose or round a constant."""
    try:
        text = as_text(source)
        parsed = read_text(text)
    except (KitError, UnicodeDecodeError):
        return None
    return text + "\n" if _constants(parsed) == _constants(source) else None


def _constants(source: bytes) -> list[object]:
    model = onnx.load_model_from_string(source)
    attributes = [attribute for node in all_nodes(model) for attribute in node.attribute]
    graphs = [model.graph, *(attribute.g for attribute in attributes)]
    tensors = [tensor for graph in graphs for tensor in graph.initializer]
    tensors += [attribute.t for attribute in attributes if attribute.HasField("t")]
    arrays = [onnx.numpy_helper.to_array(tensor) for tensor in tensors]
    return [
        *(array.tolist() if array.dtype == object else array.tobytes() for array in arrays),
        *(repr([attribute.f, *attribute.floats]) for attribute in attributes),
    ]
