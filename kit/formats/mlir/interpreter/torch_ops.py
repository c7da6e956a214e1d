"""The torch dialect: its ATen ops by PyTorch itself, and its ONNX ops by the kit's reference."""

import json
import re
from importlib.util import find_spec
from typing import Any

import numpy as np

from kit.core.errors import Unsupported
from kit.core.values.arrays import ELEMENT_TYPES
from kit.formats.mlir.interpreter import torch_undefined
from kit.formats.mlir.interpreter.attributes import constant
from kit.formats.mlir.interpreter.machine import (
    UNWRITTEN,
    Machine,
    Op,
    Rule,
    fits,
    reinterpreted,
    undefined,
)

_ONNX_ATTRIBUTE = "torch.onnx."
_POOL = re.compile(r"_pool(\d)d")
_FILL_VALUES = ("value", "fill_value")
_UNINITIALISED = ("empty", "empty_like", "empty_strided", "new_empty", "new_empty_strided")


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
        listed = zip(schema.arguments, operands, strict=False)
        pairs = [(each, given(_as_in_pytorch(op, each.name, value))) for each, value in listed]
        if schema.is_mutable:
            raise Unsupported(f"the interpreter does not know {op.name}, which changes a tensor")
        chance = torch.get_rng_state()
        by_name = {argument.name: value for argument, value in pairs if argument.kwarg_only}
        result = taken(function(*(v for each, v in pairs if not each.kwarg_only), **by_name))
    except (AttributeError, RuntimeError) as error:
        raise Unsupported(f"PyTorch does not run {op.name}: {error}") from error
    if not torch.equal(chance, torch.get_rng_state()):
        raise undefined(f"{op.name} gives random values")
    results = list(result) if len(op.results) > 1 else [result][: len(op.results)]
    for value, (element, shape) in zip(results, op.types, strict=True):
        if shape is not None and ELEMENT_TYPES.get(element, value.dtype) != value.dtype:
            raise Unsupported(f"PyTorch gives {op.name} another type than is declared")
        if shape and len(shape) == value.ndim and not fits(value.shape, shape):
            raise undefined(f"{op.name} is declared to give {shape}, and gives {[*value.shape]}")
    if name in _UNINITIALISED:
        return machine.garbage(result.shape, result.dtype, UNWRITTEN)
    named = {argument.name: value for (argument, _), value in zip(pairs, operands, strict=False)}
    results = torch_undefined.with_open_values(machine, name, named, results)
    return [int(result)] if op.types and op.types[0][0] == "!torch.int" else results


def _as_in_pytorch(op: Op, argument: str, value: Any) -> Any:
    """Return an operand in the form that PyTorch takes, where the dialect allows more."""
    if argument == "padding" and (pool := _POOL.search(op.name)):
        rank = int(pool[1])  # the dialect may list the padding at both ends
        return value[:rank] if value[:rank] == value[rank:] else value
    is_fill_value = argument in _FILL_VALUES and "addc" not in op.name  # there it is a factor
    if is_fill_value and type(value) in (int, float) and op.types:
        element = ELEMENT_TYPES.get(op.types[0][0])  # it converts what does not fit
        return value if element is None else np.array(value).astype(element).item()
    return value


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

    from kit.formats.onnx import numpy_ops
    from kit.formats.onnx.randomness import random_outputs
    from kit.formats.onnx.simulation.choices import Chooser
    from kit.formats.onnx.simulation.undefined import find_undefined

    for name, value in attributes.items():
        if isinstance(value, np.ndarray):
            attributes[name] = numpy_helper.from_array(value)
    feeds = {f"in{n}": value for n, value in enumerate(operands) if value is not None}
    names = [f"in{n}" if value is not None else "" for n, value in enumerate(operands)]
    outputs = [f"out{n}" for n in range(len(op.results))]
    key = "torch.onnx_meta.opset_version"
    opset = next(each.integer(key) for each in machine.symbols.values() if key in each.attributes)
    node = helper.make_node(kind, names, outputs, **attributes)
    constants = [numpy_helper.from_array(np.asarray(value), name) for name, value in feeds.items()]
    declared = list(map(helper.make_empty_tensor_value_info, outputs))
    graph = helper.make_graph([node], "op", [], declared, constants)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)])
    if random_outputs(model, ()):
        raise undefined(f"{kind} gives random values")
    found = find_undefined(node, operands, opset)
    for each in found:
        if each.safe_inputs:
            raise undefined(f"{kind} {each.what}")
        machine.left_open = machine.left_open or f"{kind} {each.what}"
    try:
        results = list(map(np.asarray, numpy_ops.evaluator(model).run(None, {})))
    except Exception as error:  # it raises all kinds
        raise Unsupported(f"onnx.reference does not run {kind}: {error}") from error
    return Chooser(machine.alternative).choose(node, operands, results, found)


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
