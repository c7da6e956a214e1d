"""Calls, loops and branches, and the ops with which IREE only wraps values."""

import re
from typing import Any

import numpy as np

from kit.core.errors import Unsupported
from kit.formats.mlir.interpreter.attributes import constant
from kit.formats.mlir.interpreter.machine import Machine, Op, Rule, reinterpreted, undefined
from kit.formats.mlir.interpreter.scalars import unsigned


def _call(machine: Machine, op: Op, *arguments: Any) -> list[Any]:
    return machine.call(op.symbol("callee"), arguments)


def _for(machine: Machine, op: Op, start: Any, stop: Any, step: Any, *carried: Any) -> list[Any]:
    if "unsignedCmp" in op.attributes and min(start, stop, step) < 0:
        raise Unsupported("the interpreter does not know the unsigned bounds of scf.for")
    if step <= 0:
        raise undefined("the step of scf.for is not positive")
    values = list(carried)
    for index in range(int(start), int(stop), int(step)):
        values = machine.run(op.regions[0], [np.asarray(index, start.dtype), *values])
    return values


def _if(machine: Machine, op: Op, condition: Any) -> list[Any]:
    region = op.regions[0 if condition else 1]
    return machine.run(region) if region else []


def _while(machine: Machine, op: Op, *carried: Any) -> list[Any]:
    goes_on, *values = machine.run(op.regions[0], carried)
    while goes_on:
        goes_on, *values = machine.run(op.regions[0], machine.run(op.regions[1], values))
    return values


def _assert(machine: Machine, op: Op, condition: Any) -> None:
    if not np.all(condition):
        raise undefined(f"an assertion fails: {op.attributes.get('msg', '')}")


def _assume(machine: Machine, op: Op, *values: Any) -> list[Any]:
    """Return the values, if each meets one of its list of assumptions."""
    lists = re.findall(r"\[([^][]*)\]", op.attributes["assumptions"])
    for value, listed in zip(values, lists, strict=True):
        number, holds = unsigned(value).astype(object), "<" not in listed
        for assumption in re.findall(r"<([^<>]*)>", listed):
            said = {name: int(n) for name, n in re.findall(r"(\w+) = (\d+)", assumption)}
            is_inside = (number >= said.get("umin", 0)) & (number <= said.get("umax", 2**64))
            holds = holds | (is_inside & (number % (said.get("udiv") or 1) == 0))
        if not np.all(holds):
            raise undefined("a value is not what util.assume.int declares")
    return list(values)


def _load(machine: Machine, op: Op) -> Any:
    variable = machine.symbols[op.symbol("global")]
    if "is_mutable" in variable.attributes or "initial_value" not in variable.attributes:
        raise Unsupported("the interpreter reads only globals that are constants")
    return constant(variable.attributes["initial_value"], machine.source)


def _same_values(machine: Machine, op: Op, *values: Any) -> list[Any]:
    return list(values[: len(op.results)])


def _same_bits(machine: Machine, op: Op, value: Any, *sizes: Any) -> Any:
    return reinterpreted(value, op.dtype)


def _token(machine: Machine, op: Op, *operands: Any) -> list[Any]:
    """Devices and fences order the work, which an interpreter does in order anyway."""
    return [np.asarray(0)] * len(op.results)


RULES: dict[str, Rule] = {
    "func.call": _call,
    "util.call": _call,
    "scf.for": _for,
    "scf.if": _if,
    "scf.while": _while,
    "util.assume.int": _assume,
    "cf.assert": _assert,
    "util.global.load": _load,
    "flow.dispatch.region": lambda machine, op, *sizes: machine.run(op.regions[0]),
    "hal.buffer_view.dim": lambda machine, op, view: np.asarray(view.shape[op.integer("index")]),
    **dict.fromkeys(("hal.tensor.import", "builtin.unrealized_conversion_cast"), _same_bits),
    **dict.fromkeys(
        (
            *("hal.tensor.export", "hal.tensor.barrier", "util.optimization_barrier"),
            *("flow.tensor.tie_shape", "flow.tensor.clone"),
            *("iree_tensor_ext.compute_barrier.start", "iree_tensor_ext.compute_barrier.end"),
        ),
        _same_values,
    ),
    **dict.fromkeys(
        ("util.null", "hal.devices.get", "hal.fence.create", "hal.fence.await", "hal.fence.signal"),
        _token,
    ),
}
