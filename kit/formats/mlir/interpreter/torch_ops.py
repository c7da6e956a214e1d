"""The torch dialect: its ATen ops by PyTorch itself, and its ONNX ops by onnx.reference."""

import json
from importlib.util import find_spec
from typing import Any

import numpy as np

from kit.core.errors import Unsupported
from kit.formats.mlir.interpreter.attributes import constant
from kit.formats.mlir.interpreter.machine import Machine, Op, Rule, reinterpreted, undefined

_ONNX_ATTRIBUTE = "torch.onnx."


def _aten(machine: Machine, op: Op, *operands: Any) -> Any:
    _, namespace, name, *overload = op.name.split(".")
    if namespace not in ("aten", "prim", "prims") or op.regions:
        raise Unsupported(f"the interpreter does not know {op.name}")
    if not find_spec("torch"):
        raise Unsupported("interpreting torch ops needs PyTorch: pip install torch")
    import torch

    def given(value: Any) -> Any:
        if isinstance(value, tuple):
            return list(map(given, value))
        return torch.from_numpy(np.array(value)) if isinstance(value, np.ndarray) else value

    def taken(value: Any) -> Any:
        if isinstance(value, list | tuple):
            return tuple(map(taken, value))
        return value.numpy() if isinstance(value, torch.Tensor) else value

    try:
        function = getattr(getattr(getattr(torch.ops, namespace), name), (*overload, "default")[0])
        schema = function._schema  # noqa: SLF001 - PyTorch has no public name for it
        pairs = list(zip(schema.arguments, map(given, operands), strict=False))
        by_name = {argument.name: value for argument, value in pairs if argument.kwarg_only}
        result = taken(function(*(v for each, v in pairs if not each.kwarg_only), **by_name))
    except (AttributeError, RuntimeError) as error:
        raise Unsupported(f"PyTorch does not run {op.name}: {error}") from error
    if len(op.results) > 1:
        return list(result)
    return int(result) if op.results and op.types[0][0] == "!torch.int" else result


def _onnx(machine: Machine, op: Op, *operands: Any) -> Any:
    domain, _, kind = op.symbol("name").partition(".")
    attributes = {
        name.removeprefix(_ONNX_ATTRIBUTE): _onnx_attribute(text, machine.source)
        for name, text in op.attributes.items()
        if name.startswith(_ONNX_ATTRIBUTE)
    }
    if domain != "onnx" or any(op.regions):
        raise Unsupported(f"the interpreter does not know {op.symbol('name')}")
    if kind == "Constant" and "value" in attributes:
        return attributes["value"]
    from onnx import helper, numpy_helper
    from onnx.reference import ReferenceEvaluator

    for name, value in attributes.items():
        if isinstance(value, np.ndarray):
            attributes[name] = numpy_helper.from_array(value)
    feeds = {f"in{n}": value for n, value in enumerate(operands) if value is not None}
    names = [f"in{n}" if value is not None else "" for n, value in enumerate(operands)]
    outputs = [f"out{n}" for n in range(len(op.results))]
    key = "torch.onnx_meta.opset_version"
    opset = next(each.integer(key) for each in machine.symbols.values() if key in each.attributes)
    node = helper.make_node(kind, names, outputs, **attributes)
    sides = (list(map(helper.make_empty_tensor_value_info, side)) for side in (feeds, outputs))
    try:
        graph = helper.make_graph([node], "op", next(sides), next(sides))
        return list(map(np.asarray, ReferenceEvaluator(graph, {"": opset}).run(None, feeds)))
    except Exception as error:  # it raises all kinds
        raise Unsupported(f"onnx.reference does not run {kind}: {error}") from error


def _onnx_attribute(text: str, source: str) -> Any:
    if text.startswith('"'):
        return json.loads(text)
    if text.startswith("["):
        return [_onnx_attribute(each, source) for each in text[1:-1].split(", ") if each]
    value = constant(text, source)
    return value if text.startswith("dense") else value.item()


def _number(machine: Machine, op: Op) -> Any:
    return constant(op.attributes["value"], "").item()


def _assert(machine: Machine, op: Op, condition: bool) -> None:
    if not condition:
        raise undefined(f"an assertion fails: {op.attributes.get('message', '')}")


def _unchanged(machine: Machine, op: Op, value: Any) -> list[Any]:
    return [value]


def _to_builtin(machine: Machine, op: Op, value: Any) -> Any:
    return reinterpreted(value, op.dtype)


RULES: dict[str, Rule] = {
    "torch.*": _aten,
    "torch.operator": _onnx,
    **{f"torch.constant.{kind}": _number for kind in ("int", "float", "bool")},
    "torch.constant.none": lambda machine, op: None,
    **{f"torch.constant.{kind}": lambda m, op: op.symbol("value") for kind in ("str", "device")},
    "torch.vtensor.literal": lambda machine, op: constant(op.attributes["value"], machine.source),
    "torch.prim.ListConstruct": lambda machine, op, *items: items,
    "torch.prim.ListUnpack": lambda machine, op, items: list(items),
    "torch.prim.NumToTensor.Scalar": lambda machine, op, value: np.asarray(value, op.dtype),
    "torch.prim.If": lambda machine, op, condition: machine.run(op.regions[0 if condition else 1]),
    "torch.runtime.assert": _assert,
    # Their second region only works out a shape or a type.
    **dict.fromkeys(
        ("torch.shape.calculate", "torch.dtype.calculate"),
        lambda machine, op: machine.run(op.regions[0]),
    ),
    **dict.fromkeys(
        ("torch.derefine", "torch.tensor_static_info_cast", "torch.prim.unchecked_cast"), _unchanged
    ),
    **{f"torch_c.to_{kind}": _to_builtin for kind in ("builtin_tensor", "i1", "i64", "f64")},
    "torch_c.from_builtin_tensor": _to_builtin,
    **{f"torch_c.from_{kind}": lambda m, op, x: x.item() for kind in ("i1", "i64", "f64")},
}
