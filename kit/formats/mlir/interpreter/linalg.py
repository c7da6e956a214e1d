"""linalg.generic, into which the worker has turned the named ops."""

import re
from collections.abc import Sequence
from contextvars import ContextVar
from typing import Any

import numpy as np

from kit.core.errors import Unsupported
from kit.core.values.arrays import Array
from kit.formats.mlir.interpreter.attributes import affine_maps
from kit.formats.mlir.interpreter.machine import Machine, Op, Rule, require_small, undefined
from kit.formats.mlir.interpreter.tensors import read

_indices: ContextVar[Sequence[Any]] = ContextVar("indices")
_NOT_ON_ARRAYS = (
    "tensor.extract_slice",
    "tensor.insert",
    "tensor.from_elements",
    "func.call",
    "util.call",
)


class _Loop(int):
    """Stands for a loop's index in a map, and stops doing so in any arithmetic."""


def _generic(machine: Machine, op: Op, *operands: Any) -> list[Array]:
    """Parallel loops run at once, as arrays, unless the body needs one value at a time."""
    kinds = re.findall(r"parallel|reduction", op.attributes["iterator_types"])
    maps = affine_maps(op.attributes["indexing_maps"])
    values = [np.asarray(operand) for operand in operands]
    sizes: dict[int, int] = {}
    for value, indexing in zip(values, maps, strict=True):
        for result, size in zip(indexing(*map(_Loop, range(len(kinds)))), value.shape, strict=True):
            if isinstance(result, _Loop) and sizes.setdefault(int(result), size) != size:
                raise undefined("the operands of a linalg op disagree on the length of a loop")
    body = op.regions[0][0].ops
    takes_arrays = not any(inner.regions or inner.name in _NOT_ON_ARRAYS for inner in body)
    at_once = [loop for loop, kind in enumerate(kinds) if kind == "parallel" and takes_arrays]
    in_turn = [loop for loop in range(len(kinds)) if loop not in at_once]
    shape = [sizes[loop] for loop in at_once]
    require_small(shape)

    first_result = len(values) - len(op.results)
    _require_no_race(kinds, sizes, maps[first_result:])
    values[first_result:] = [value.copy() for value in values[first_result:]]
    position: dict[int, Any] = dict(zip(at_once, np.indices(shape, sparse=True), strict=True))
    for steps in np.ndindex(*(sizes[loop] for loop in in_turn)) if all(sizes.values()) else ():
        position.update(zip(in_turn, map(np.asarray, steps), strict=True))
        indices = [position[loop] for loop in range(len(kinds))]
        places = [indexing(*indices) for indexing in maps]
        outer = _indices.set(indices)
        arguments = [read(machine, op, v, *at) for v, at in zip(values, places, strict=True)]
        yielded = machine.run(op.regions[0], arguments)
        _indices.reset(outer)
        for number, result in enumerate(yielded, first_result):
            *at, written = np.broadcast_arrays(*places[number], result)
            values[number][tuple(at)] = written
    return values[first_result:]


def _require_no_race(kinds: list[str], sizes: dict[int, int], outputs: Sequence[Any]) -> None:
    if not outputs:
        raise Unsupported("the interpreter does not know linalg ops on buffers")
    for loop, kind in enumerate(kinds):
        first, second = ([step * (n == loop) for n in range(len(kinds))] for step in (0, 1))
        is_shared = any(indexing(*first) == indexing(*second) for indexing in outputs)
        if kind == "parallel" and sizes[loop] > 1 and is_shared:
            raise Unsupported("the steps of a parallel loop of a linalg op write to one element")


def _softmax(machine: Machine, op: Op, tensor: Array, destination: Array) -> Any:
    axis = op.integer("dimension")
    powers = np.exp(tensor - tensor.max(axis, keepdims=True))
    return powers / powers.sum(axis, keepdims=True)


RULES: dict[str, Rule] = {
    "linalg.generic": _generic,
    "linalg.index": lambda machine, op: _indices.get()[op.integer("dim")],
    "linalg.softmax": _softmax,
}
