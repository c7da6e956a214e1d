"""ONNX's .pb value files. They do not say what they hold; only the model's declared types do."""

from typing import Any

import onnx
from google.protobuf.message import DecodeError

from kit.core.errors import KitError
from kit.core.reading import ValueFile
from kit.core.values.arrays import Arrays, as_array
from kit.formats.onnx.source import graph_inputs

_MESSAGES: dict[str | None, Any] = {
    "sequence_type": onnx.SequenceProto,
    "optional_type": onnx.OptionalProto,
    "map_type": onnx.MapProto,
}


def decode(values: list[Any], role: str, source: bytes) -> tuple[Any, ...] | None:
    """Return the values with each file read; None if the kit cannot pass or compare one.

    An output sequence stands for its tensors in order, which is how compilers return it.
    """
    graph = onnx.load_model_from_string(source).graph
    declared = [value.type for value in (graph_inputs(graph) if role == "input" else graph.output)]
    decoded: list[Any] = []
    for position, value in enumerate(values):
        if not isinstance(value, ValueFile):
            decoded.append(value)
            continue
        kind = declared[position] if position < len(declared) else onnx.TypeProto()
        composite = kind.WhichOneof("value") in _MESSAGES
        if _holds_more_than_numbers(kind) or (composite and role == "input"):
            return None
        decoded += _read(value, kind)
    return tuple(decoded)


def _holds_more_than_numbers(kind: onnx.TypeProto) -> bool:
    which = kind.WhichOneof("value")
    if which in ("sequence_type", "optional_type"):
        return _holds_more_than_numbers(getattr(kind, which).elem_type)
    return which == "map_type" or kind.tensor_type.elem_type == onnx.TensorProto.STRING


def _read(file: ValueFile, kind: onnx.TypeProto) -> Arrays:
    message = _MESSAGES.get(kind.WhichOneof("value"), onnx.TensorProto)
    try:
        tensors = _tensors_in(message.FromString(file.data))
        return tuple(
            as_array(onnx.numpy_helper.to_array(t, str(file.path.parent))) for t in tensors
        )
    except (DecodeError, ValueError, TypeError, KeyError, onnx.checker.ValidationError) as error:
        raise KitError(
            f"{file.path} is not a whole ONNX tensor ({error}). Save it again."
        ) from error


def _tensors_in(message: Any) -> list[onnx.TensorProto]:
    if isinstance(message, onnx.TensorProto):
        return [message]
    if isinstance(message, onnx.SequenceProto):
        parts = [*message.tensor_values, *message.sequence_values]
    else:
        parts = [value for field, value in message.ListFields() if field.message_type]
    return [tensor for part in parts for tensor in _tensors_in(part)]
