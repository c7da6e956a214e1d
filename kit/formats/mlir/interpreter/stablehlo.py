"""StableHLO, by its specification, and the ops of MHLO that XLA's own IR converts to."""

from typing import Any

import numpy as np

from kit.core.errors import Unsupported
from kit.core.values.arrays import Array
from kit.formats.mlir.interpreter import stablehlo_algebra as algebra
from kit.formats.mlir.interpreter import stablehlo_elementwise as elementwise
from kit.formats.mlir.interpreter import stablehlo_indexing as indexing
from kit.formats.mlir.interpreter import stablehlo_lapack as lapack
from kit.formats.mlir.interpreter import stablehlo_reductions as reductions
from kit.formats.mlir.interpreter.attributes import constant
from kit.formats.mlir.interpreter.machine import Machine, Op, Rule, element_type, require_small

_ANNOTATIONS = ("Sharding", "LayoutConstraint", "annotate_device_placement", "shape_assertion")
_RANDOM = "the program draws random numbers"


def _broadcast(machine: Machine, op: Op, value: Array) -> Array:
    require_small(op.shape)
    places, shape = op.integers("broadcast_dimensions"), [1] * len(op.shape)
    for place, size in zip(places, value.shape, strict=True):
        shape[place] = size
    ordered = value.transpose(np.argsort(places).tolist())
    return np.broadcast_to(ordered.reshape(shape), op.shape)


def _iota(machine: Machine, op: Op) -> Array:
    require_small(op.shape)
    along = np.indices(op.shape, sparse=True)[op.integer("iota_dimension")]
    return np.broadcast_to(along.astype(op.dtype), op.shape)


def _slice(machine: Machine, op: Op, value: Array) -> Any:
    bounds = (op.integers(name) for name in ("start_indices", "limit_indices", "strides"))
    return value[tuple(map(slice, *bounds))]


def _while(machine: Machine, op: Op, *carried: Any) -> list[Any]:
    values = list(carried)
    while machine.run(op.regions[0], values)[0]:
        values = machine.run(op.regions[1], values)
    return values


def _case(machine: Machine, op: Op, index: Array) -> list[Any]:
    return machine.run(op.regions[int(index) if 0 <= index < len(op.regions) else -1])


def _map(machine: Machine, op: Op, *operands: Array) -> Array:
    return np.broadcast_to(machine.run(op.regions[0], operands)[0], op.shape)


def _random(machine: Machine, op: Op, *operands: Any) -> list[Array]:
    zeros = (np.zeros(shape, element_type(element)) for element, shape in op.types)
    return [machine.anything(each, True, _RANDOM) for each in zeros]


def _same_values(machine: Machine, op: Op, *values: Any) -> list[Any]:
    return list(values[: len(op.results)])


def _same_memory(machine: Machine, op: Op, value: Array) -> Array:
    """XLA's bitcast. A layout lists the axes from the one that varies fastest."""
    if not {"source_layout", "result_layout"} <= op.attributes.keys() or value.dtype != op.dtype:
        raise Unsupported("the interpreter cannot tell how a bitcast lays out its values")
    source, result = (op.integers(f"{side}_layout")[::-1] for side in ("source", "result"))
    stored = value.transpose(source).reshape([op.shape[axis] for axis in result])
    return stored.transpose(np.argsort(result).tolist())


def _custom_call(machine: Machine, op: Op, *operands: Any) -> Any:
    target = op.symbol("call_target_name")
    if target in _ANNOTATIONS:
        return _same_values(machine, op, *operands)
    if lapack.is_lapack_call(op):
        return lapack.call(machine, op, *operands)
    if target == "TopK" or target.startswith("mhlo."):
        name = "mhlo.topk" if target == "TopK" else target
        if rule := RULES.get(name):
            return rule(machine, op, *operands)
    raise Unsupported(f"the interpreter does not know the custom call {target}")


_RULES: dict[str, Rule] = {
    "constant": lambda machine, op: constant(op.attributes["value"], machine.source),
    "broadcast": lambda machine, op, value: np.broadcast_to(value, op.shape),
    "broadcast_in_dim": _broadcast,
    "iota": _iota,
    "reshape": lambda machine, op, value: value.reshape(op.shape),
    "transpose": lambda machine, op, value: value.transpose(op.integers("permutation")),
    "reverse": lambda machine, op, value: np.flip(value, op.integers("dimensions")),
    "concatenate": lambda machine, op, *parts: np.concatenate(parts, op.integer("dimension")),
    "slice": _slice,
    "get_dimension_size": lambda machine, op, x: np.int32(x.shape[op.integer("dimension")]),
    "tuple": lambda machine, op, *values: values,
    "get_tuple_element": lambda machine, op, values: [values[op.integer("index")]],
    "while": _while,
    "case": _case,
    "if": lambda machine, op, condition: machine.run(op.regions[0 if condition else 1]),
    "map": _map,
    "composite": lambda machine, op, *values: machine.call(op.symbol("decomposition"), values),
    "custom_call": _custom_call,
    "optimization_barrier": _same_values,
    **dict.fromkeys(("rng", "rng_bit_generator"), _random),
    **elementwise.RULES,
    **indexing.RULES,
    **reductions.RULES,
    **algebra.RULES,
}
RULES: dict[str, Rule] = {
    **{f"{dialect}.{name}": _RULES[name] for dialect in ("stablehlo", "mhlo") for name in _RULES},
    "mhlo.fusion": lambda machine, op, *values: machine.run(op.regions[0], values),
    "mhlo.bitcast": _same_memory,
    "mhlo.copy": _same_values,
    "sdy.sharding_constraint": _same_values,
}
