"""What an edit must leave alone, if the program is still to end and have one right answer."""

from typing import Any

from .modules import walk
from .structure import LOOPS, body_of, holds_scalar_code, maker_of, ops_in, parent_of


def pinned_values(module: Any) -> set[Any]:
    """Those that decide when a loop ends, and those that accumulate in a reduction."""
    pinned: set[Any] = set()
    for op in walk(module.operation):
        if op.name in ("stablehlo.while", "scf.while"):
            _add_with_sources(ops_in(body_of(op))[-1].operands[0], pinned)
        elif op.name == "cf.cond_br":
            _add_with_sources(op.operands[0], pinned)
    for op in walk(module.operation):
        if op.name == "linalg.generic":
            accumulated = set(list(body_of(op).arguments)[-max(1, len(op.results)) :])
            for inner in ops_in(body_of(op)):
                if accumulated.intersection(inner.operands):
                    accumulated.update(inner.results)
            pinned |= accumulated
        elif holds_scalar_code(op):
            pinned.update(value for inner in list(walk(op))[1:] for value in inner.results)
    return pinned


def may_change(op: Any, pinned: set[Any]) -> bool:
    """Whether the op's results may be given other values.

    An integer may be an index, and only StableHLO defines what one out of bounds does.
    """
    if pinned.intersection(op.results):
        return False
    elements = (str(value.type).rstrip(">").rpartition("x")[2] for value in op.results)
    is_float = all(each.rpartition("<")[2].startswith(("f", "bf")) for each in elements)
    return is_float or bool(op.name.startswith("stablehlo."))


def _add_with_sources(value: Any, found: set[Any]) -> None:
    pending = [value]
    while pending:
        if (value := pending.pop()) not in found:
            found.add(value)
            pending += _sources(value)


def _sources(value: Any) -> list[Any]:
    if (maker := maker_of(value)) is not None:
        return [operand for inner in walk(maker) for operand in inner.operands]
    block = value.owner
    owner, position = block.owner.operation, list(block.arguments).index(value)
    if owner.name == "stablehlo.while":
        body = body_of(owner, 1)
        passed = body.arguments, ops_in(body)[-1].operands, owner.operands
        return [values[position] for values in passed]
    passing = [op for op in walk(owner) if op.name.startswith("cf.")]
    if owner.name in LOOPS:
        passing = [owner, *(ops_in(region.blocks[0])[-1] for region in owner.regions)]
    own = (op for op in passing if op == owner or parent_of(op) == owner)
    return [each for op in own for each in op.operands if each.type == value.type]
