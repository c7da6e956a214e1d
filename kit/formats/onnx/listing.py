"""An ONNX model for people to read and search: its ops, and its text with every weight."""

import onnx

from kit.core.errors import KitError
from kit.formats.onnx.source import all_nodes, as_text, read_text


def ops_in(source: bytes) -> set[str]:
    return {node.op_type for node in all_nodes(onnx.load_model_from_string(source))}


def settings_in(source: bytes) -> set[str]:
    """Each attribute that is one word or one integer, as in `Pad mode=wrap`."""
    kinds = (onnx.AttributeProto.STRING, onnx.AttributeProto.INT)
    return {
        f"{node.op_type} {each.name}={each.s.decode(errors='replace') or each.i}"
        for node in all_nodes(onnx.load_model_from_string(source))
        for each in node.attribute
        if each.type in kinds
    }


def typed_ops_in(source: bytes) -> set[str]:
    """Each op with the element type of its first input, and again if that is empty or dynamic."""
    graph = onnx.shape_inference.infer_shapes(onnx.load_model_from_string(source)).graph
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
