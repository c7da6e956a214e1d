"""Small questions about ops and values, and the steps that edits are made of."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

from .modules import FUNCTION_OPS, ir, walk

CALLS = ("func.call", "util.call")
RETURNS = ("func.return", "util.return")
LOOPS = ("stablehlo.while", "scf.for", "scf.while")
BRANCHES = ("stablehlo.if", "stablehlo.case", "scf.if", "scf.index_switch")
# These make tensors whose contents are undefined or fixed, so recording them would mislead.
NOT_COMPUTED = ("tensor.empty", "flow.tensor.empty", "torch.aten.empty.memory_format")
_TERMINATOR = re.compile(r"(?:return|yield|condition|in_parallel|_end|terminator)$|^cf\.\w*br$")
_GENERIC_OP = re.compile(r'(?:= |^ *)"(\w+\.[\w.]+)"\(', re.M)


def ops_in(block: Any) -> list[Any]:
    return [op.operation for op in block.operations]


def body_of(op: Any, region: int = 0) -> Any:
    return op.regions[region].blocks[0]


def attributes_of(op: Any) -> dict[str, Any]:
    named = (op.attributes[index] for index in range(len(op.attributes)))
    return {each.name: each.attr for each in named}


def is_terminator(op: Any) -> bool:
    return bool(_TERMINATOR.search(op.name))


def is_used(value: Any) -> bool:
    return any(True for _ in value.uses)


def is_dead(op: Any) -> bool:
    return len(op.results) > 0 and not any(map(is_used, op.results))


def maker_of(value: Any) -> Any:
    """The op whose result it is; None for a block's argument."""
    return None if isinstance(value.owner, ir.Block) else value.owner.operation


def parent_of(op: Any) -> Any:
    return None if op.parent is None else op.parent.operation


def function_around(op: Any) -> Any:
    while (op := parent_of(op)) is not None and op.name not in FUNCTION_OPS:
        pass
    return op


def holds_scalar_code(op: Any) -> bool:
    """Whether its regions say what it does to each element, as those of a reduction do."""
    dialect = op.name.partition(".")[0]
    is_array_op = dialect in ("stablehlo", "linalg", "iree_linalg_ext", "tensor", "tm_tensor")
    return is_array_op and op.name not in (*LOOPS, *BRANCHES)


def may_be_uninitialised(value: Any) -> bool:
    """Whether it may be an empty tensor that has been only partly written."""
    if (maker := maker_of(value)) is None:
        maker = value.owner.owner.operation
    elif maker.name in NOT_COMPUTED or maker.name.startswith("memref.alloc"):
        return True
    elif "insert" not in maker.name and maker.name not in LOOPS:
        return False
    return any(may_be_uninitialised(each) for each in maker.operands if each.type == value.type)


def replace_uses(old: Iterable[Any], new: Iterable[Any]) -> None:
    for before, after in list(zip(old, new, strict=True)):
        before.replace_all_uses_with(after)


def create(
    name: str, before: Any, operands: Sequence[Any] = (), results: Sequence[Any] = (), **more: Any
) -> Any:
    place = {"ip": ir.InsertionPoint(before), "loc": before.location}
    return ir.Operation.create(name, list(results), list(operands), **place, **more).operation


def constant(name: str, text: str, kind: Any, before: Any) -> Any:
    value = ir.Attribute.parse(f"{text} : {kind}")
    return create(name, before, results=[kind], attributes={"value": value}).results[0]


def set_operands(terminator: Any, operands: Sequence[Any]) -> None:
    create(terminator.name, terminator, operands)
    terminator.erase()


def rebuilt(op: Any, operands: Sequence[Any], results: Sequence[Any]) -> Any:
    """A new op in front of `op`, which takes over its regions. An op cannot change its arity."""
    more = {"attributes": attributes_of(op), "regions": len(op.regions)}
    new = create(op.name, op, operands, results, **more)
    for old_region, region in zip(op.regions, new.regions, strict=True):
        for block in list(old_region.blocks):
            block.append_to(region)
    return new


def splice(block: Any, arguments: Sequence[Any], before: Any) -> list[Any]:
    """Move a block's ops in front of another op. The result is what the block yielded."""
    replace_uses(block.arguments, arguments)
    *ops, terminator = ops_in(block)
    for op in ops:
        op.move_before(before)
    return list(terminator.operands)


def erase_dead(module: Any, spared: set[Any]) -> None:
    """Users come after what they use, so one pass from the end finds every dead op."""
    for op in reversed(list(walk(module.operation))):
        if op not in spared and is_dead(op):
            op.erase()


def printed(module: Any, source: bytes, with_locations: bool = False) -> str:
    """Print the module.

    In generic form if the author chose that for an op, whose own syntax varies by release.
    """
    text = str(module.operation.get_asm(enable_debug_info=with_locations))
    chosen = set(_GENERIC_OP.findall(source.decode(errors="replace")))
    present = {op.name for op in walk(module.operation)}
    if (chosen & present) <= set(_GENERIC_OP.findall(text)):
        return text
    options = {"print_generic_op_form": True, "enable_debug_info": with_locations}
    return str(module.operation.get_asm(**options))
