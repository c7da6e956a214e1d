"""A model at several stages of its optimisation: to compare, to print, and to keep."""

import base64
import hashlib
import json
import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property

import onnx
from onnx import numpy_helper

from kit.formats.onnx.source import SHOWN_ELEMENTS, all_nodes

_STANDARD_DOMAINS = ("", "ai.onnx")
_ELIDED = "elided "
_BETWEEN_INITIALIZERS = re.compile(r"(?<=[}\]]), (?=[a-z]\w*[\[ ])")


class Stage:
    """A model as it stands after one pass.

    `weights` holds the large tensors by checksum, once for all the stages that share it.
    """

    def __init__(self, source: bytes, weights: dict[str, bytes]) -> None:
        self._model, self._weights = onnx.load_model_from_string(source), weights
        for tensor in _tensors(self._model):
            if math.prod(tensor.dims) > SHOWN_ELEMENTS:
                content = _content(tensor)
                key = hashlib.sha256(content).hexdigest()[:16]
                weights[key] = content
                empty = onnx.TensorProto(
                    name=tensor.name, dims=tensor.dims, data_type=tensor.data_type
                )
                tensor.CopyFrom(empty)
                tensor.data_location = tensor.EXTERNAL
                tensor.external_data.add(key="location", value=_ELIDED + key)

    @property
    def source(self) -> bytes:
        return _with_weights(self.stored, self._weights)

    @property
    def stored(self) -> bytes:
        data: bytes = self._model.SerializeToString()
        return data

    @cached_property
    def structure(self) -> Counter[str]:
        """Equal for two stages that differ only in names and in the order of their nodes."""
        return Counter(_hashes(self._plain.graph, {}))

    @cached_property
    def ops(self) -> Counter[str]:
        """How many there are of each; those outside the standard have their domain first."""
        return Counter(
            node.op_type if node.domain in _STANDARD_DOMAINS else f"{node.domain}.{node.op_type}"
            for node in all_nodes(self._plain)
        )

    @property
    def computes_in_float16(self) -> bool:
        """Whether an op other than a cast takes or gives float16."""
        inferred = onnx.shape_inference.infer_shapes(self._model)
        values = (v for g in _graphs(inferred) for v in (*g.input, *g.output, *g.value_info))
        types = {value.name: value.type.tensor_type.elem_type for value in values}
        types |= {tensor.name: tensor.data_type for tensor in _tensors(self._model)}
        return any(
            types.get(name) == onnx.TensorProto.FLOAT16
            for node in all_nodes(inferred)
            if node.op_type != "Cast"
            for name in (*node.input, *node.output)
        )

    @property
    def text(self) -> str:
        """The model as text, with a line for each weight, so that a diff shows which changed."""
        lines = onnx.printer.to_text(self._plain).split("\n")
        return "\n".join(
            _BETWEEN_INITIALIZERS.sub(",\n    ", line) if line.lstrip().startswith("<") else line
            for line in lines
        )

    @cached_property
    def _plain(self) -> onnx.ModelProto:
        """The model without what merely loading and saving adds to it, or changes."""
        model = onnx.load_model_from_string(self.stored)
        opsets = {each.domain: each.version for each in model.opset_import}
        for graph in _graphs(model):
            _tidy(graph)
        for node in all_nodes(model):
            node.ClearField("name")
            kept = [each for each in node.attribute if not _is_default(each, node, opsets)]
            del node.attribute[:]
            node.attribute.extend(sorted(kept, key=lambda each: each.name))
        used = {*_STANDARD_DOMAINS, *(node.domain for node in all_nodes(model))}
        return onnx.ModelProto(
            ir_version=model.ir_version,
            opset_import=[onnx.helper.make_opsetid(d, opsets[d]) for d in sorted(used & {*opsets})],
            graph=model.graph,
            functions=[each for each in model.functions if each.domain in used],
        )


def packed(stages: Sequence[Stage], weights: dict[str, bytes]) -> str:
    """Return the stages as one text, from which `unpacked` gives each whole model."""
    contents = {**weights, **{str(n): stage.stored for n, stage in enumerate(stages)}}
    return json.dumps({key: base64.b64encode(data).decode() for key, data in contents.items()})


def unpacked(text: str, position: int) -> bytes:
    contents = {key: base64.b64decode(data) for key, data in json.loads(text).items()}
    return _with_weights(contents[str(position)], contents)


def _with_weights(stored: bytes, weights: dict[str, bytes]) -> bytes:
    model = onnx.load_model_from_string(stored)
    for tensor in _tensors(model):
        if tensor.external_data:
            name, key = tensor.name, tensor.external_data[0].value.removeprefix(_ELIDED)
            tensor.ParseFromString(weights[key])
            tensor.name = name
    data: bytes = model.SerializeToString()
    return data


def _content(tensor: onnx.TensorProto) -> bytes:
    """The same whichever field held the values, and whatever the name."""
    plain = onnx.TensorProto()
    plain.CopyFrom(
        tensor if tensor.external_data else numpy_helper.from_array(numpy_helper.to_array(tensor))
    )
    plain.ClearField("name")
    data: bytes = plain.SerializeToString()
    return data


def _graphs(model: onnx.ModelProto) -> list[onnx.GraphProto]:
    attributes = (each for node in all_nodes(model) for each in node.attribute)
    return [model.graph, *(each.g for each in attributes if each.HasField("g"))][::-1]


def _tensors(model: onnx.ModelProto) -> Iterator[onnx.TensorProto]:
    for graph in _graphs(model):
        yield from graph.initializer
    for node in all_nodes(model):
        yield from (each.t for each in node.attribute if each.HasField("t"))


def _tidy(graph: onnx.GraphProto) -> None:
    """Turn constants into weights, in order of name, and order the nodes by their use."""
    weights = {tensor.name: tensor for tensor in graph.initializer}
    producers: dict[str, onnx.NodeProto] = {}
    for node in graph.node:
        if (tensor := _constant(node)) is not None:
            weights[node.output[0]] = tensor
            tensor.name = node.output[0]
        else:
            producers |= dict.fromkeys(filter(None, node.output), node)
    ordered: dict[int, onnx.NodeProto] = {}
    read: set[str] = set()
    pending = [*producers][::-1] + [value.name for value in graph.output][::-1]
    while pending:
        read.add(pending[-1])
        maker = producers.get(pending[-1])
        if maker and id(maker) not in ordered:
            if unread := [name for name in _reads(maker) if name not in read]:
                pending.append(unread[0])
                continue
            ordered[id(maker)] = maker
        pending.pop()
    graph.CopyFrom(
        onnx.GraphProto(
            name=graph.name,
            input=[value for value in graph.input if value.name not in weights],
            output=graph.output,
            node=ordered.values(),
            initializer=[weights[name] for name in sorted(weights.keys() & read)],
            sparse_initializer=graph.sparse_initializer,
        )
    )


def _reads(node: onnx.NodeProto) -> list[str]:
    inner = (each for attribute in node.attribute for each in attribute.g.node)
    returned = (value.name for attribute in node.attribute for value in attribute.g.output)
    return [*node.input, *(name for each in inner for name in _reads(each)), *returned]


def _constant(node: onnx.NodeProto) -> onnx.TensorProto | None:
    if node.op_type != "Constant" or len(node.attribute) != 1:
        return None
    attribute = node.attribute[0]
    value = onnx.helper.get_attribute_value(attribute)
    kinds = {"value_int": onnx.TensorProto.INT64, "value_float": onnx.TensorProto.FLOAT}
    if not (kind := kinds.get(attribute.name.removesuffix("s"))):
        return value if attribute.name == "value" else None
    dims, values = ([len(value)], value) if isinstance(value, list) else ([], [value])
    return onnx.helper.make_tensor("", kind, dims, values)


def _is_default(
    attribute: onnx.AttributeProto, node: onnx.NodeProto, opsets: dict[str, int]
) -> bool:
    try:
        schema = onnx.defs.get_schema(node.op_type, opsets[node.domain], node.domain)
        default = schema.attributes[attribute.name].default_value
    except (onnx.defs.SchemaError, KeyError):
        return False
    value_of = onnx.helper.get_attribute_value
    return (
        bool(default.type)
        and not attribute.ref_attr_name
        and value_of(default) == value_of(attribute)
    )


def _hashes(graph: onnx.GraphProto, outer: dict[str, str]) -> list[str]:
    """One for each weight and node, of all that it is computed from, and one for the outputs."""

    def digest(*parts: object) -> str:
        return hashlib.sha256(repr(parts).encode()).hexdigest()

    weights = {tensor.name: digest(_content(tensor)) for tensor in graph.initializer}
    values = outer | {value.name: value.name for value in graph.input} | weights
    found = list(weights.values())
    for node in graph.node:
        attributes = [
            sorted(_hashes(each.g, values))
            if each.HasField("g")
            else _content(each.t)
            if each.HasField("t")
            else each.SerializeToString()
            for each in node.attribute
        ]
        found.append(digest(node.domain, node.op_type, attributes, [*map(values.get, node.input)]))
        values |= {name: f"{found[-1]} {n}" for n, name in enumerate(node.output) if name}
    return [*found, digest([values.get(value.name) for value in graph.output])]
