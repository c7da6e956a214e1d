"""Turn `check.expect_*` ops into results, since the wheels' runtime would skip them."""

from typing import Any

from .modules import (
    functions_in,
    ir,
    is_public,
    keep_only,
    line_of,
    parse,
    walk,
)

_CHECK = "check.expect_"
_RETURNS = ("func.return", "util.return")
_DEFAULT_ATOL, _DEFAULT_F16_ATOL = 1e-4, 1e-3


def checks_as_results(source: bytes, name: str | None) -> dict[str, Any]:
    """The module's `source`, the `tests` in it by function, and how many checks are `left`.

    `incomplete` names the public functions that run one of those that are left.

    A test is a list of the fields of `kit.core.judging.assertions.Assertion`. Each function
    returns both sides of its checks after its own results. With `name`, no other stays public.
    """
    module = parse(source)
    functions = functions_in(module)
    if name in functions:
        keep_only(module, functions[name])
    calls = (op for op in walk(module.operation) if "callee" in op.attributes)
    called = {str(op.attributes["callee"]).lstrip("@") for op in calls}
    tests = {
        name: _return_checks(each)
        for name, each in functions_in(module).items()
        if is_public(each) and name not in called
    }
    functions = functions_in(module)
    return {
        "incomplete": [
            name
            for name, each in functions.items()
            if is_public(each) and name not in called and _reaches_a_check(name, functions, set())
        ],
        "source": str(module.operation.get_asm()),
        "tests": {name: assertions for name, assertions in tests.items() if assertions},
        "left": sum(op.name.startswith(_CHECK) for op in walk(module.operation)),
    }


def _reaches_a_check(name: str, functions: dict[str, Any], seen: set[str]) -> bool:
    if name in seen or name not in functions:
        return False
    seen.add(name)
    ops = list(walk(functions[name]))
    callees = (str(op.attributes["callee"]).lstrip("@") for op in ops if "callee" in op.attributes)
    return any(op.name.startswith(_CHECK) for op in ops) or any(
        _reaches_a_check(callee, functions, seen) for callee in callees
    )


def _return_checks(function: Any) -> list[dict[str, Any]]:
    blocks = ([op.operation for op in block.operations] for block in function.regions[0].blocks)
    returning = [ops for ops in blocks if ops[-1].name in _RETURNS]
    if len(returning) != 1:
        return []
    *ops, terminator = returning[0]
    results, assertions = list(terminator.operands), []
    for op in ops:
        is_lowered = any(str(value.type).startswith("!") for value in op.operands)
        if op.name.startswith(_CHECK) and not is_lowered:
            assertions.append(_as_assertion(op, results))
            op.erase()
    if assertions:
        ir.Operation.create(terminator.name, operands=results, ip=ir.InsertionPoint(terminator))
        terminator.erase()
        inputs = [argument.type for argument in function.regions[0].blocks[0].arguments]
        kind = ir.FunctionType.get(inputs, [value.type for value in results])
        function.attributes["function_type"] = ir.TypeAttr.get(kind)
        for stale in ("res_attrs", "tied_operands"):
            if stale in function.attributes:
                del function.attributes[stale]
    return assertions


def _as_assertion(op: Any, results: list[Any]) -> dict[str, Any]:
    """Appends what the check compares to `results`."""
    assertion = {"label": f"{op.name} at line {line_of(op) or '?'}", "output": len(results)}
    results += op.operands
    if "value" in op.attributes:
        value = op.attributes["value"]
        constant = ir.Operation.create(
            "arith.constant", [value.type], attributes={"value": value}, ip=ir.InsertionPoint(op)
        )
        results.append(constant.results[0])
    if op.name.endswith("_false"):
        return {**assertion, "value": 0}
    if op.name.endswith("_true"):
        return assertion
    return {**assertion, "other_output": len(results) - 1, **_tolerance(op)}


def _tolerance(op: Any) -> dict[str, float]:
    if "almost" not in op.name:
        return {"bitwise": True}
    is_half = str(op.operands[0].type).endswith(("xf16>", "<f16>"))
    tolerance = {"atol": _DEFAULT_F16_ATOL if is_half else _DEFAULT_ATOL}
    # Some releases have a single `tolerance`.
    for name, key in (("tolerance", "atol"), ("atol", "atol"), ("rtol", "rtol")):
        if name in op.attributes:
            tolerance[key] = float(ir.FloatAttr(op.attributes[name]).value)
    return tolerance
