"""An ONNX model without its owner's names and weights."""

import functools
import re
from collections.abc import Collection, Iterator, Mapping
from typing import Any

import numpy as np
import onnx
from onnx import AttributeProto, NodeProto, TensorProto, numpy_helper

from kit.core.disguise import Disguised, NeutralNames
from kit.core.values.arrays import Array

MOST_VALUES_OF_A_SHAPE = 16
_PUBLIC_DOMAINS = ("ai.onnx", "com.microsoft", "com.ms.")
_DROPPED = {
    *("doc_string", "metadata_props", "denotation", "producer_name", "producer_version"),
    *("model_version", "training_info", "quantization_annotation", "configuration"),
    "device_configurations",
}
_INDEX_TYPES = {"tensor(int32)", "tensor(int64)"}
_ARITHMETIC = re.compile(r"[\w\s+*/(),-]+", re.ASCII)
_SYMBOL = re.compile(r"\b(?!(?:floor|ceiling|Min|Max|Mod)\()[A-Za-z_]\w*")
_LISTS = {"floats": np.float32, "ints": np.int64}


class OnnxDisguise:
    def __init__(self, source: bytes) -> None:
        self._source = source
        model = onnx.load_model_from_string(source)
        self.weights = [_read(holder) for holder in _weight_holders(model)]
        words = (word for attribute in _attributes(model) for word in _doubtful_in(attribute))
        unknown = (name for node in _all(model, NodeProto) for name in _unknown_in(node, model))
        self.doubtful = list(dict.fromkeys([*words, *unknown]))

    def apply(self, weights: Mapping[int, Array], keywords: Collection[str]) -> Disguised:
        model = onnx.load_model_from_string(self._source)
        for index, holder in enumerate(_weight_holders(model)):
            if index in weights:
                _write(holder, weights[index])
        names = NeutralNames(r"\?")
        _rename_ops(model, names, set(self.doubtful) - set(keywords))
        _rename_values(model, names)
        for message in _all(model, object):
            for field in _DROPPED.intersection(message.DESCRIPTOR.fields_by_name):
                message.ClearField(field)
        model.ClearField("domain")
        model.DiscardUnknownFields()
        return Disguised(model.SerializeToString(), names.given)


def _all(message: Any, kind: type) -> list[Any]:
    """Return the messages of that kind in `message`, at any depth."""
    found = [message] if isinstance(message, kind) else []
    for field in message.DESCRIPTOR.fields:
        if not field.message_type:
            continue
        value = getattr(message, field.name)
        is_single = hasattr(value, "DESCRIPTOR")
        for child in ([value] if message.HasField(field.name) else []) if is_single else value:
            found += _all(child, kind)
    return found


def _attributes(model: onnx.ModelProto) -> list[AttributeProto]:
    return _all(model, AttributeProto)


def _weight_holders(model: onnx.ModelProto) -> list[Any]:
    """Return the tensors and attributes that hold numbers other than shapes, axes and the like."""
    nodes = _all(model, NodeProto)
    uses = [(name, _takes_indices(n, at)) for n in nodes for at, name in enumerate(n.input)]
    shapes = {name for name, is_index in uses if is_index}
    named: list[tuple[str, Any]] = [
        (tensor.name, tensor)
        for graph in _all(model, onnx.GraphProto)
        for tensor in graph.initializer
    ]
    named += [("", sparse.values) for sparse in _all(model, onnx.SparseTensorProto)]
    for node in nodes:
        is_constant = node.op_type == "Constant" and bool(node.output)
        name = node.output[0] if is_constant else ""
        for each in node.attribute:
            if each.HasField("t") or each.tensors:
                named += [(name, tensor) for tensor in each.tensors or [each.t]]
            elif each.floats or (is_constant and (each.ints or each.HasField("f"))):
                named.append((name, each))
    defaults = (each for function in model.functions for each in function.attribute_proto)
    named += [("", each.t) for each in defaults if each.HasField("t")]
    return [
        holder
        for name, holder in named
        if not (isinstance(holder, TensorProto) and holder.data_type == TensorProto.STRING)
        if name not in shapes or _read(holder).size > MOST_VALUES_OF_A_SHAPE
    ]


def _takes_indices(node: NodeProto, position: int) -> bool:
    if not onnx.defs.has(node.op_type, node.domain):
        return False
    inputs = onnx.defs.get_schema(node.op_type, node.domain).inputs
    if position >= len(inputs):
        return False
    # A quantised op's bias is int32 alone, and no index.
    return inputs[position].types <= _INDEX_TYPES and "tensor(int64)" in inputs[position].types


def _read(holder: Any) -> Array:
    if isinstance(holder, TensorProto):
        return numpy_helper.to_array(holder)
    field = next((name for name in _LISTS if getattr(holder, name)), None)
    return np.array(getattr(holder, field), _LISTS[field]) if field else np.array(holder.f, "f4")


def _write(holder: Any, array: Array) -> None:
    if isinstance(holder, TensorProto):
        holder.CopyFrom(numpy_helper.from_array(array, holder.name))
    elif array.ndim:
        (holder.floats if holder.floats else holder.ints)[:] = array.tolist()
    else:
        holder.f = float(array)


def _doubtful_in(attribute: AttributeProto) -> Iterator[str]:
    """Yield its strings, which may be modes, or a vocabulary of the owner's."""
    for word in filter(None, (attribute.s, *attribute.strings)):
        if not _is_documented(word):
            yield word.decode(errors="replace")


def _is_documented(word: bytes) -> bool:
    """Whether an op's specification has this word, as it has every mode."""
    text = word.decode(errors="replace")
    return text.isidentifier() and text in _documented_words()


@functools.cache
def _documented_words() -> set[str]:
    schemas = onnx.defs.get_all_schemas_with_history()
    texts = (each.description for schema in schemas for each in schema.attributes.values())
    return set(re.findall(r"\w+", " ".join(texts)))


def _unknown_in(node: NodeProto, model: onnx.ModelProto) -> Iterator[str]:
    """Yield the names of an op that is neither a standard one nor one of the model's functions."""
    is_local = any((f.domain, f.name) == (node.domain, node.op_type) for f in model.functions)
    if not is_local and not _is_public(node.domain):
        yield from (node.domain, node.op_type)


def _is_public(domain: str) -> bool:
    return not domain or domain.startswith(_PUBLIC_DOMAINS)


def _rename_ops(model: onnx.ModelProto, names: NeutralNames, words: set[str]) -> None:
    """Rename local functions with their attributes, private domains, and `words`."""
    local = {(function.domain, function.name) for function in model.functions}
    kept = {name for node in _all(model, NodeProto) for name in _unknown_in(node, model)} - words

    def domain(old: str) -> str:
        return old if _is_public(old) or old in kept else names(old, "domain")

    def word(old: bytes) -> bytes:
        text = old.decode(errors="replace")
        return names(text, "word").encode() if text in words else old

    for node in _all(model, NodeProto):
        if (node.domain, node.op_type) in local or node.op_type in words:
            node.op_type = names(node.op_type, "Function")
            for attribute in node.attribute:
                attribute.name = names(attribute.name, "attribute")
        _rename(node, "domain", domain(node.domain))
        _rename(node, "overload", names(node.overload, "overload"))
    for attribute in _attributes(model):
        _rename(attribute, "ref_attr_name", names(attribute.ref_attr_name, "attribute"))
        _rename(attribute, "s", word(attribute.s))
        attribute.strings[:] = [word(each) for each in attribute.strings]
    for function in model.functions:
        function.name, function.domain = names(function.name, "Function"), domain(function.domain)
        _rename(function, "overload", names(function.overload, "overload"))
        function.attribute[:] = [names(name, "attribute") for name in function.attribute]
        for default in function.attribute_proto:
            default.name = names(default.name, "attribute")
    for opset in _all(model, onnx.OperatorSetIdProto):
        _rename(opset, "domain", domain(opset.domain))


def _rename_values(model: onnx.ModelProto, names: NeutralNames) -> None:
    graphs = _all(model, onnx.GraphProto)
    for graph in graphs:
        graph.name = "main" if graph is graphs[0] else names(graph.name, "graph")
        for tensor in graph.initializer:
            names(tensor.name, "weight")
    for kind in ("input", "output"):
        for value in getattr(model.graph, kind):
            names(value.name, kind)
    for part in (*_all(model, NodeProto), *model.functions):
        part.input[:] = [names(name, "value") for name in part.input]
        part.output[:] = [names(name, "value") for name in part.output]
        if isinstance(part, NodeProto):
            _rename(part, "name", names(part.name, "node"))
    for value in (*_all(model, onnx.ValueInfoProto), *_all(model, TensorProto)):
        _rename(value, "name", names(value.name, "value"))
    for tensor in _all(model, TensorProto):
        texts = [each.decode(errors="replace") for each in tensor.string_data]
        tensor.string_data[:] = [names(each, "word").encode() for each in texts]
        tensor.ClearField("external_data")
    for size in _all(model, onnx.TensorShapeProto.Dimension):
        _rename(size, "dim_param", _renamed_size(size.dim_param, names))


def _renamed_size(size: str, names: NeutralNames) -> str:
    """Rename a symbolic size. In an expression such as `past + 1`, rename each symbol."""
    if _ARITHMETIC.fullmatch(size) and not size.isidentifier():
        return _SYMBOL.sub(lambda found: names(found[0], "size"), size)
    return names(size, "size")


def _rename(message: Any, field: str, new: str | bytes) -> None:
    """Set a field, but leave one that was absent so."""
    if new:
        setattr(message, field, new)
