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
