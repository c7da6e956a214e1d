"""Replace the calls of a model's local functions by their bodies."""

import onnx
import onnx.inliner

from kit.formats.onnx.source import all_nodes


def inlined(model: onnx.ModelProto, convert_version: bool = False) -> onnx.ModelProto:
    """Return the model without calls. ONNX's inliner alone would drop a function's defaults."""
    if not model.functions:
        return model
    if any(function.attribute_proto for function in model.functions):
        model = onnx.ModelProto.FromString(model.SerializeToString())
        _spell_out_defaults(model)
    return onnx.inliner.inline_local_functions(model, convert_version)


def _spell_out_defaults(model: onnx.ModelProto) -> None:
    functions = {(each.domain, each.name, each.overload): each for each in model.functions}
    left_out, instead_of_defaults = set(), set()
    for node in all_nodes(model):
        if function := functions.get((node.domain, node.op_type, node.overload)):
            given = {each.name: each.ref_attr_name for each in node.attribute}
            left_out |= set(function.attribute) - given.keys()
            instead_of_defaults |= {given.get(each.name) for each in function.attribute_proto}
            node.attribute.extend(a for a in function.attribute_proto if a.name not in given)
    if unsure := left_out & instead_of_defaults:
        raise RuntimeError(f"a function passes on the attribute {min(unsure)}, which a call omits")
