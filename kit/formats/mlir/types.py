"""From the bindings' description of a function to its interface."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from kit.core.values.arrays import ELEMENT_TYPES
from kit.core.values.generate import DYNAMIC_SIZE
from kit.core.values.interface import Interface, Parameter

_SCALARS = {"index": "i64", "!torch.int": "si64", "!torch.float": "f64", "!torch.bool": "i1"}


def interface_of(name: str, described: Mapping[str, Any]) -> Interface:
    inputs, outputs = (
        tuple(parameter_of(f"{side} {index}", each) for index, each in enumerate(described[key]))
        for side, key in (("input", "inputs"), ("output", "outputs"))
    )
    if described["indexes"]:
        # Any integer input may be an index into any table, so it stays below the shortest side.
        bound = min(DYNAMIC_SIZE, described["shortest_side"] or DYNAMIC_SIZE)
        limits = (1 if described["divides"] else 0, bound)
        inputs = tuple(
            replace(p, valid_range=limits) if p.dtype is not None and p.dtype.kind in "iu" else p
            for p in inputs
        )
    return Interface(name, inputs, outputs)


def parameter_of(name: str, described: list[Any]) -> Parameter:
    """Return the parameter of an element type and a shape, which is None if it is no tensor."""
    element, shape = described
    if "!hal.buffer_view" in element:
        return Parameter(name, None, None, untyped=True)
    if shape is None:
        element = _SCALARS.get(element, element)
    return Parameter(
        name,
        ELEMENT_TYPES.get(element),
        tuple(shape or ()),
        scalar=shape is None,
        signless=element.startswith("i") and element != "i1",
    )
