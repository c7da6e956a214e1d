"""List and make the edits that shrink a module anywhere, and not only in one function's body.

An edit is an op's place in a walk of the module, and a detail such as which operand. Each kind,
as `kit.core.graph.EditKind` names them, has a method of `_Module` that gives the details for an
op, and one that carries them out.
"""

import re
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from . import control_flow, signatures, structure
from .modules import FUNCTION_OPS, functions_in, ir, keep_only, parse, walk
from .safety import may_change, pinned_values
from .structure import (
    BRANCHES,
    CALLS,
    LOOPS,
    RETURNS,
    body_of,
    is_used,
    may_be_uninitialised,
    ops_in,
)

_CONSTANT_TYPE = re.compile(r"(?:(?:tensor|vector)<(?:\d+x)*)?(index|u?i\d+|b?f\d+)>?")
# An op may matter to a bug though nothing uses it, and ending a loop must not move its node.
_LEAVE_DEAD_OPS = ("op", "output", "returned", "attribute", "loop")


def list_edits(source: bytes, name: str, kinds: list[str], runnable: bool) -> list[Any]:
    """List the edits that can be made.

    With `runnable`, only those after which function `name` can still be run and judged.
    """
    module = _Module(source, name, runnable)
    has_graph = module.entry is not None and control_flow.is_one_block(module.entry)
    nodes = {op: n for n, op in enumerate(ops_in(body_of(module.entry)))} if has_graph else {}
    return [
        (kind, place, detail, nodes.get(op))
        for kind in kinds
        for place, op in reversed(list(enumerate(module.ops)))  # users go before what they use
        for detail in getattr(module, f"find_{kind}")(op)
    ]


def make_edits(
    source: bytes, name: str, kind: str, runnable: bool, edits: list[Any], lines: bool
) -> str:
    """Return the edited module, or raise if that is not valid."""
    module = _Module(source, name, runnable)
    details = defaultdict(list)
    for place, detail in edits:
        details[place].append(detail)
    spared = set(filter(structure.is_dead, module.ops))
    if runnable:  # the entry function's own are dropped by cutting its graph
        spared = {op for op in spared if not control_flow.is_in_function_body(op, module.entry)}
    # From the end, so that no edit meets an op that an earlier one has erased.
    for place in sorted(details, reverse=True):
        getattr(module, f"make_{kind}")(module.ops[place], details[place])
    for function in functions_in(module.module).values():
        if len(function.regions[0].blocks) > 1:
            control_flow.tidy_blocks(function)
    if kind not in _LEAVE_DEAD_OPS:
        structure.erase_dead(module.module, spared)
    module.module.operation.verify()
    if runnable:
        keep_only(module.module, module.entry)
    return structure.printed(module.module, source, lines)


def require_valid(source: bytes) -> None:
    parse(source)


def _once_if(condition: object) -> list[None]:
    return [None] if condition else []


class _Module:
    def __init__(self, source: bytes, name: str, runnable: bool) -> None:
        self.module, self._runnable = parse(source), runnable
        self.entry = functions_in(self.module).get(name)
        self.ops = list(walk(self.module.operation))
        self._pinned = pinned_values(self.module) if runnable else set()

    def _may_replace(self, op: Any) -> bool:
        if len(op.results) != 1 or not len(op.operands) or not is_used(op.results[0]):
            return False
        # The entry function's own ops are cut as a graph, with recorded values.
        is_node = control_flow.is_in_function_body(op, self.entry)
        return not self._runnable or (not is_node and may_change(op, self._pinned))

    def _is_defined(self, values: Iterable[Any]) -> bool:
        return not self._runnable or not any(map(may_be_uninitialised, values))

    def find_call(self, op: Any) -> list[None]:
        return _once_if(op.name in CALLS and control_flow.callee_of(op, self.module) is not None)

    def make_call(self, op: Any, _: Any) -> None:
        control_flow.inline(op, control_flow.callee_of(op, self.module))

    def find_region(self, op: Any) -> list[int]:
        if self._runnable:
            is_control_flow = op.name in (*LOOPS, *BRANCHES, "scf.execute_region")
            if not is_control_flow or not self._is_defined(op.operands):
                return []
            if self._pinned.intersection(op.results) and self._is_in_loop(op):
                return []
        elif structure.function_around(op) is None or structure.holds_scalar_code(op):
            return []
        regions = [n for n, region in enumerate(op.regions) if len(region.blocks) == 1]
        return [1] if op.name == "stablehlo.while" else regions

    def _is_in_loop(self, op: Any) -> bool:
        return not control_flow.is_in_function_body(op, self.entry)

    def make_region(self, op: Any, regions: list[int]) -> None:
        control_flow.unwrap(op, regions[0])

    def find_loop(self, op: Any) -> list[None]:
        is_node = control_flow.is_in_function_body(op, self.entry)
        can_count = op.name in ("stablehlo.while", "scf.for")
        return _once_if(can_count and is_node and self._is_defined(op.operands))

    def make_loop(self, op: Any, limits: list[tuple[int, bool]]) -> None:
        control_flow.limit_loop(op, *limits[0])

    def find_branch(self, op: Any) -> list[int]:
        sides = (0, 1) if op.name == "cf.cond_br" else ()
        return [side for side in sides if control_flow.can_return_without(op, 1 - side)]

    def make_branch(self, op: Any, sides: list[int]) -> None:
        control_flow.take_branch(op, sides[0])

    def find_result(self, op: Any) -> list[int]:
        if op.name in BRANCHES:
            return [n for n, result in enumerate(op.results) if not is_used(result)]
        if op.name not in ("stablehlo.while", "scf.for"):
            return []
        carried = (control_flow.carried_by(op, n) for n in range(len(op.results)))
        return [
            position
            for position, arguments in enumerate(carried)
            if self._pinned.isdisjoint(arguments)
            and (self._is_defined(arguments) or not is_used(op.results[position]))
        ]

    def make_result(self, op: Any, positions: list[int]) -> None:
        control_flow.drop_results(op, positions)

    def find_bypass(self, op: Any) -> list[int]:
        if not self._may_replace(op):
            return []
        operands = list(op.operands)
        return [
            position
            for position, value in enumerate(operands)
            if value.type == op.results[0].type
            and value not in operands[:position]
            and self._is_defined([value])
        ]

    def make_bypass(self, op: Any, positions: list[int]) -> None:
        structure.replace_uses(op.results, [op.operands[positions[0]]])
        op.erase()

    def find_constant(self, op: Any) -> list[None]:
        return _once_if(self._may_replace(op) and _CONSTANT_TYPE.fullmatch(str(op.results[0].type)))

    def make_constant(self, op: Any, _: Any) -> None:
        kind = op.results[0].type
        found = _CONSTANT_TYPE.fullmatch(str(kind))
        assert found
        text = "1.0" if "f" in found[1] else "1"
        text = f"dense<{text}>" if "<" in str(kind) else text
        name = "stablehlo.constant" if op.name.startswith("stablehlo.") else "arith.constant"
        structure.replace_uses(op.results, [structure.constant(name, text, kind, op)])
        op.erase()

    def find_op(self, op: Any) -> list[None]:
        if self._runnable:
            is_node = control_flow.is_in_function_body(op, self.entry)
            return _once_if(structure.is_dead(op) and not is_node)
        is_part = op.parent is None or structure.is_terminator(op) or "sym_name" in op.attributes
        return _once_if(not is_part and self._could_go(op))

    def _could_go(self, op: Any, depth: int = 8) -> bool:
        """Whether its users could go too. Looking further would take exponential time."""
        users = (use.owner.operation for result in op.results for use in result.uses)
        return all(
            depth and not structure.is_terminator(user) and self._could_go(user, depth - 1)
            for user in users
        )

    def make_op(self, op: Any, _: Any) -> None:
        if not any(map(is_used, op.results)):
            op.erase()

    def find_symbol(self, op: Any) -> list[None]:
        return _once_if("sym_name" in op.attributes and op.parent is not None)

    def make_symbol(self, op: Any, _: Any) -> None:
        op.erase()

    def find_input(self, op: Any) -> list[None]:
        is_computed = len(op.operands) or len(op.regions) or "constant" not in op.name
        is_needed = any(map(is_used, op.results)) and op.name not in structure.NOT_COMPUTED
        return _once_if(is_computed and is_needed and structure.function_around(op) is not None)

    def make_input(self, op: Any, _: Any) -> None:
        signatures.replace_by_arguments(op)

    def find_argument(self, op: Any) -> list[int]:
        if op.name not in FUNCTION_OPS or not len(op.regions[0].blocks):
            return []
        return [n for n, argument in enumerate(body_of(op).arguments) if not is_used(argument)]

    def make_argument(self, op: Any, positions: list[int]) -> None:
        signatures.drop_arguments(op, positions)

    def find_returned(self, op: Any) -> Iterable[int]:
        is_functions = op.name in RETURNS and op.parent.name in FUNCTION_OPS
        return range(len(op.operands) if is_functions else 0)

    def make_returned(self, op: Any, positions: list[int]) -> None:
        signatures.drop_returned(op, positions)

    def find_output(self, op: Any) -> list[None]:
        """List the edit that returns a dead op's result.

        A pass may delete a dead op before it comes to the bug, once that op looks pure.
        """
        function = structure.function_around(op)
        if not control_flow.is_in_function_body(op, function) or not structure.is_dead(op):
            return []
        return _once_if(not len(ops_in(body_of(function))[-1].operands))

    def make_output(self, op: Any, _: Any) -> None:
        signatures.return_also(op)

    def find_earlier(self, op: Any) -> list[tuple[int, int]]:
        makers = {n: structure.maker_of(op.operands[n]) for n in self.find_returned(op)}
        return [
            (position, operand)
            for position, maker in makers.items()
            for operand, value in enumerate(maker.operands if maker is not None else ())
            if not isinstance(value.owner, ir.Block) and len(value.owner.operands)
        ]

    def make_earlier(self, op: Any, choices: list[tuple[int, int]]) -> None:
        signatures.return_earlier(op, choices)

    def find_attribute(self, op: Any) -> list[str]:
        """A dialect's prefix marks an attribute that is no part of its op's definition."""
        hints = ("lowering_config", "translation_info", "arg_attrs", "res_attrs")
        return [name for name in structure.attributes_of(op) if "." in name or name in hints]

    def make_attribute(self, op: Any, names: list[str]) -> None:
        for name in names:
            del op.attributes[name]
