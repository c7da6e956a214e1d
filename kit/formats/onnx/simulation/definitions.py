"""What ONNX itself says of a node: its result types, and its definition in simpler operators."""

from collections.abc import Mapping

import onnx
import onnx.inliner

from kit.core.values.arrays import DType
from kit.formats.onnx.simulation.kernels import Opsets, one_node_model, schema_of

_INFERENCE_ERRORS = (onnx.shape_inference.InferenceError, onnx.checker.ValidationError)
_DOMAIN = "definition"


def result_types(
    node: onnx.NodeProto, opsets: Opsets, types: Mapping[str, onnx.TypeProto]
) -> dict[str, DType]:
    """Return the element type of each output for which ONNX can infer one, by name."""
    if not (schema := schema_of(node, opsets)):
        return {}
    try:
        inferred = onnx.shape_inference.infer_node_outputs(schema, node, dict(types))
    except _INFERENCE_ERRORS:
        return {}
    codes = {name: kind.tensor_type.elem_type for name, kind in inferred.items()}
    return {name: onnx.helper.tensor_dtype_to_np_dtype(c) for name, c in codes.items() if c}


def expand(
    node: onnx.NodeProto, opsets: Opsets, types: Mapping[str, onnx.TypeProto]
) -> tuple[onnx.GraphProto, Opsets] | None:
    """A graph with the node's inputs and outputs that spells out its formula, if ONNX has one."""
    schema = schema_of(node, opsets)
    if not schema or not (function := _function_of(schema, node, opsets[node.domain], types)):
        return None
    call = onnx.NodeProto()
    call.CopyFrom(node)
    call.domain, function.domain, function.name = _DOMAIN, _DOMAIN, node.op_type
    given = {attribute.name for attribute in call.attribute}
    for name, attribute in schema.attributes.items():
        if name not in given and attribute.default_value.type:
            call.attribute.append(attribute.default_value)
    inner = {**opsets, **{each.domain: each.version for each in function.opset_import}}
    model = one_node_model(call, {**inner, _DOMAIN: 1}, types)
    model.functions.append(function)
    return onnx.inliner.inline_local_functions(model).graph, inner


def _function_of(
    schema: onnx.defs.OpSchema,
    node: onnx.NodeProto,
    opset: int,
    types: Mapping[str, onnx.TypeProto],
) -> onnx.FunctionProto | None:
    def nearest(versions: list[int]) -> int:
        return max((version for version in versions if version <= opset), default=min(versions))

    if versions := schema.context_dependent_function_opset_versions:  # type: ignore[attr-defined]
        listed = [types.get(name, onnx.TypeProto()).SerializeToString() for name in node.input]
        data = schema.get_context_dependent_function_with_opset_version(  # type: ignore[attr-defined]
            nearest(versions), node.SerializeToString(), listed
        )
    elif versions := schema.function_opset_versions:  # type: ignore[attr-defined]
        data = schema.get_function_with_opset_version(nearest(versions))  # type: ignore[attr-defined]
    else:
        return None
    return onnx.FunctionProto.FromString(data) if data else None
