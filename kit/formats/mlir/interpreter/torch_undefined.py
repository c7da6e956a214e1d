"""The results of ATen ops that PyTorch gives in one way, and another implementation need not."""

from typing import Any

import numpy as np

from kit.core.values.arrays import Array, is_inexact
from kit.formats.mlir.interpreter.machine import Machine

_CONVERSIONS = ("to", "_to_copy", "type_as", "convert_element_type")
_SHIFTS = ("bitwise_left_shift", "bitwise_right_shift", "__lshift__", "__rshift__")


def with_open_values(
    machine: Machine, name: str, arguments: dict[str, Any], results: list[Any]
) -> list[Any]:
    """Return the op's results, with those left open that depend on the implementation."""
    x = next(iter(arguments.values()), None)
    if not isinstance(x, np.ndarray) or not results or not isinstance(results[0], np.ndarray):
        return results
    first, last = results[0], results[-1]
    if name in _CONVERSIONS and is_inexact(x.dtype) and first.dtype.kind in "iu":
        why = "a NaN or a float out of range is converted to an integer"
        return [machine.anything(first, np.trunc(x.real.astype(np.float64)) != first, why)]
    if name in _SHIFTS:
        count = np.asarray(arguments["other"])
        too_far = (count < 0) | (count >= 8 * first.itemsize)
        return [machine.anything(first, too_far, "a shift is by more bits than its type has")]
    if name == "topk" and not arguments.get("sorted", True):
        return [machine.anything(each, True, "topk may give any order") for each in results]
    if name in ("topk", "sort", "argsort") and not arguments.get("stable") and x.ndim:
        axis = arguments.get("dim", -1)
        ordered = np.moveaxis(np.sort(x, axis), axis, 0)
        tied = np.expand_dims(~(ordered[1:] > ordered[:-1]).all(0), axis)
        return [*results[:-1], machine.anything(last, tied, f"{name} meets equal values")]
    if _writes_twice(name, x, arguments):
        return [machine.anything(first, True, f"{name} writes one element twice")]
    return results


def _writes_twice(name: str, x: Array, arguments: dict[str, Any]) -> bool:
    places: list[Any]
    if name == "scatter" and "src" in arguments and "reduce" not in arguments and x.ndim:
        places = list(np.indices(arguments["index"].shape, sparse=True))
        places[arguments["dim"]] = arguments["index"]
    elif "index_put" in name and not arguments.get("accumulate"):
        places = [slice(None) if each is None else each for each in arguments["indices"]]
    else:
        return False
    writes = np.zeros(x.shape, np.int64)
    np.add.at(writes, tuple(places), 1)
    return bool((writes > 1).any())
