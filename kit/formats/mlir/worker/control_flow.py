"""Edits that take away calls, loops, branches and blocks."""

from collections.abc import Sequence
from typing import Any

from .modules import functions_in, ir, walk
from .structure import (
    CALLS,
    attributes_of,
    body_of,
    constant,
    create,
    ops_in,
    parent_of,
    rebuilt,
    replace_uses,
    set_operands,
    splice,
)

_LOOP_BOUNDS = 3  # scf.for has its bounds and step in front of what it carries


def callee_of(call: Any, module: Any) -> Any:
    """Return the called function, if it can be inlined: it has one block, and does not recurse."""
    functions = functions_in(module)

    def called_by(op: Any) -> list[Any]:
        names = (str(each.attributes["callee"]) for each in walk(op) if each.name in CALLS)
        return [functions[key] for name in names if (key := name[1:].strip('"')) in functions]

    reached = called_by(call)
    if not reached or not is_one_block(reached[0]):
        return None
    for function in reached:
        if reached[0] in (callees := called_by(function)):
            return None
        reached += [each for each in dict.fromkeys(callees) if each not in reached]
    return reached[0]


def inline(call: Any, callee: Any) -> None:
    copy = callee.clone(ip=ir.InsertionPoint(callee)).operation
    replace_uses(call.results, splice(body_of(copy), list(call.operands), call))
    call.erase()
    copy.erase()


def unwrap(op: Any, region: int) -> None:
    """Replace an op by one run of one of its regions, such as a loop by its first iteration."""
    block = body_of(op, region)
    operands = list(op.operands)
    if op.name == "scf.while":
        region_results = splice(body_of(op), operands, op)[1:]
        if region:
            region_results = splice(block, region_results, op)
    else:
        arguments = _matched([argument.type for argument in block.arguments], operands, op)
        region_results = splice(block, arguments, op)
        if op.name == "scf.forall":
            region_results = _inserted_in_turn(ops_in(block)[-1], op)
    kinds = [result.type for result in op.results]
    replace_uses(op.results, _matched(kinds, region_results or operands, op))
    op.erase()


def _inserted_in_turn(in_parallel: Any, loop: Any) -> list[Any]:
    """A parallel loop yields nothing. It ends by writing slices into its shared outputs."""
    shared = list(loop.operands)[len(loop.operands) - len(loop.results) :]
    results = list(shared)
    for write in ops_in(body_of(in_parallel)):
        target, attributes = write.operands[1], attributes_of(write)
        new = create(
            "tensor.insert_slice", loop, write.operands, [target.type], attributes=attributes
        )
        results[shared.index(target)] = new.results[0]
    return results


def _matched(kinds: Sequence[Any], values: Sequence[Any], op: Any) -> list[Any]:
    """A value of each type. Loops carry their last operands, so the ends are aligned."""
    matched: list[Any] = []
    for position, kind in enumerate(kinds, len(values) - len(kinds)):
        is_counter = op.name == "scf.for" and not matched and position == _LOOP_BOUNDS - 1
        aligned = [values[position]] if position >= 0 and not is_counter else []
        fitting = [value for value in (*aligned, *values) if value.type == kind]
        matched.append(fitting[0] if fitting else constant("arith.constant", "0", kind, op))
    return matched


def limit_loop(loop: Any, count: int, then_once_more: bool) -> None:
    """End a loop after `count` iterations at most. The one more is a copy of its body."""
    if loop.name == "scf.for":
        start, end, step = list(loop.operands)[:_LOOP_BOUNDS]
        times = constant("arith.constant", str(count), start.type, loop)
        span = create("arith.muli", loop, [times, step], [start.type]).results[0]
        stop = create("arith.addi", loop, [start, span], [start.type]).results[0]
        earlier = create("arith.minsi", loop, [stop, end], [start.type]).results[0]
        limited = loop.clone(ip=ir.InsertionPoint(loop)).operation
        limited.operands[1] = earlier
        results, counter = list(limited.results), [stop]
    else:
        limited = _with_counter(loop.clone(ip=ir.InsertionPoint(loop)).operation, count)
        results, counter = list(limited.results)[:-1], []
    if then_once_more:
        results = splice(body_of(loop, len(loop.regions) - 1), [*counter, *results], loop)
    replace_uses(loop.results, results)
    loop.erase()


def _with_counter(loop: Any, count: int) -> Any:
    integer, boolean = ir.Type.parse("tensor<i32>"), ir.Type.parse("tensor<i1>")

    def number(value: int, before: Any) -> Any:
        return constant("stablehlo.constant", f"dense<{value}>", integer, before)

    test, body = body_of(loop, 0), body_of(loop, 1)
    end = ops_in(test)[-1]
    less = {"comparison_direction": ir.Attribute.parse("#stablehlo<comparison_direction LT>")}
    sides = [test.add_argument(integer, loop.location), number(count, end)]
    below = create("stablehlo.compare", end, sides, [boolean], attributes=less).results[0]
    set_operands(end, create("stablehlo.and", end, [end.operands[0], below], [boolean]).results)
    end = ops_in(body)[-1]
    sides = [body.add_argument(integer, loop.location), number(1, end)]
    set_operands(end, [*end.operands, *create("stablehlo.add", end, sides, [integer]).results])
    operands = [*loop.operands, number(0, loop)]
    new = rebuilt(loop, operands, [value.type for value in operands])
    loop.erase()
    return new


def carried_by(loop: Any, position: int) -> list[Any]:
    """The block arguments that stand for one of a loop's results."""
    offset = 1 if loop.name == "scf.for" else 0
    return [region.blocks[0].arguments[position + offset] for region in loop.regions]


def drop_results(op: Any, positions: Sequence[int]) -> None:
    """A loop stops carrying these, which keep their first values. A branch stops yielding them."""
    kept = [position for position in range(len(op.results)) if position not in positions]
    operands = list(op.operands)
    yielding = [region.blocks[0] for region in op.regions]
    if op.name in ("stablehlo.while", "scf.for"):
        yielding = yielding[-1:]
        for position in sorted(positions, reverse=True):
            first = operands.pop(position + (_LOOP_BOUNDS if op.name == "scf.for" else 0))
            op.results[position].replace_all_uses_with(first)
            for argument in carried_by(op, position):
                argument.replace_all_uses_with(first)
                argument.owner.erase_argument(list(argument.owner.arguments).index(argument))
    for block in yielding:
        end = ops_in(block)[-1]
        set_operands(end, [end.operands[position] for position in kept])
    new = rebuilt(op, operands, [op.results[position].type for position in kept])
    replace_uses([op.results[position] for position in kept], new.results)
    op.erase()


def take_branch(branch: Any, side: int) -> None:
    """Make a `cf.cond_br` always go one way."""
    operands, first = list(branch.operands)[1:], len(branch.successors[0].arguments)
    passed = operands[first:] if side else operands[:first]
    create("cf.br", branch, passed, successors=[branch.successors[side]])
    branch.erase()


def can_return_without(branch: Any, side: int) -> bool:
    """Whether the function can still end, if the branch never goes to that side."""
    pending, seen = [branch.successors[1 - side]], []
    while pending:
        if (block := pending.pop()) not in seen:
            seen.append(block)
            if not len((end := ops_in(block)[-1]).successors):
                return True
            pending += [] if end == branch else list(end.successors)
    return False


def tidy_blocks(function: Any) -> None:
    """Drop the blocks that nothing reaches, and join those that only follow one another."""
    reached = [body_of(function)]
    for block in reached:
        reached += [each for each in ops_in(block)[-1].successors if each not in reached]
    targets = [each for block in reached for each in ops_in(block)[-1].successors]
    # The bindings cannot erase a block, but they can erase an op that holds it.
    holder = create("scf.execute_region", function, regions=1)
    gone = [block for block in function.regions[0].blocks if block not in reached]
    for block in reached:
        while block not in gone and (end := ops_in(block)[-1]).name == "cf.br":
            following = end.successors[0]
            if targets.count(following) > 1:
                break
            last = ops_in(following)[-1]
            splice(following, list(end.operands), end)
            last.move_before(end)
            end.erase()
            gone.append(following)
    for block in gone:
        block.append_to(holder.regions[0])
    holder.erase()


def is_in_function_body(op: Any, function: Any) -> bool:
    """Whether it is a node of the function's graph."""
    if function is None or op.parent is None:
        return False
    return parent_of(op) == function and is_one_block(function)


def is_one_block(function: Any) -> bool:
    return len(function.regions[0].blocks) == 1
