"""Turn a function into one that takes constants and checks its own results."""

import re
from typing import Any

from .modules import describe_type, functions_in, ir, keep_only, parse
from .structure import attributes_of

_DROPPED = ("function_type", "arg_attrs", "res_attrs", "sym_name", "sym_visibility")
_DEFAULT_TOLERANCE = 1e-4  # that of check.expect_almost_eq


def as_check_test(
    source: bytes, name: str, inputs: list[str], expected: list[str], tolerances: list[Any]
) -> str:
    """Return the module with the function turned into a test.

    Each value is a `dense` attribute. A tolerance of None asks for equality.
    """
    module = parse(source)
    function = functions_in(module)[name]
    [old] = function.regions[0].blocks
    *ops, terminator = (op.operation for op in old.operations)
    attributes = {key: each for key, each in attributes_of(function).items() if key not in _DROPPED}
    attributes["function_type"] = ir.TypeAttr.get(ir.FunctionType.get([], []))
    attributes["sym_name"] = ir.StringAttr.get("regression")
    test = ir.Operation.create(
        function.name, attributes=attributes, regions=1, ip=ir.InsertionPoint(function)
    )
    block = ir.Block.create_at_start(test.regions[0], [])
    with ir.InsertionPoint(block):
        for argument, text in zip(old.arguments, inputs, strict=True):
            argument.replace_all_uses_with(_hidden_constant(text, argument.type))
        for op in ops:
            block.append(op)
        for result, text, tolerance in zip(terminator.operands, expected, tolerances, strict=True):
            _check(result, text, tolerance)
        ir.Operation.create(terminator.name)
    function.erase()
    module.operation.verify()
    keep_only(module, test)
    return str(module.operation.get_asm())


def _hidden_constant(text: str, wanted: Any) -> Any:
    """A value that the compiler cannot fold, and whose dynamic sizes it cannot see."""
    if (signless := _signless(wanted)) != wanted:
        return _made("stablehlo.bitcast_convert", wanted, _hidden_constant(text, signless))
    builtin = _builtin(wanted)
    attribute = _dense(text, builtin)
    if attribute.type == builtin:
        value = _made("util.unfoldable_constant", builtin, value=attribute)
    else:
        constant = _made("arith.constant", attribute.type, value=attribute)
        value = _made("util.optimization_barrier", builtin, _made("tensor.cast", builtin, constant))
    return value if builtin == wanted else _made("torch_c.from_builtin_tensor", wanted, value)


def _check(result: Any, text: str, tolerance: float | None) -> None:
    if (signless := _signless(result.type)) != result.type:
        result = _made("stablehlo.bitcast_convert", signless, result)
    if (builtin := _builtin(result.type)) != result.type:
        result = _made("torch_c.to_builtin_tensor", builtin, result)
    attributes = {"value": _dense(text, builtin)}
    if attributes["value"].type != builtin:
        result = _made("tensor.cast", attributes["value"].type, result)
    if tolerance and tolerance > _DEFAULT_TOLERANCE:
        attributes["atol"] = ir.FloatAttr.get_f32(tolerance)
    name = "check.expect_eq_const" if tolerance is None else "check.expect_almost_eq_const"
    ir.Operation.create(name, operands=[result], attributes=attributes)


def _signless(kind: Any) -> Any:
    """Return a tensor type without its sign, since IREE has no unsigned constants."""
    is_tensor = str(kind).startswith("tensor<")
    return ir.Type.parse(re.sub(r"(?<=[<x])ui(?=\d)", "i", str(kind))) if is_tensor else kind


def _builtin(kind: Any) -> Any:
    if not str(kind).startswith("!torch."):
        return kind
    element, shape = describe_type(kind)
    sizes = "".join(f"{size}x" for size in shape or ())
    return ir.Type.parse(f"tensor<{sizes}{element.replace('si', 'i').replace('ui', 'i')}>")


def _dense(text: str, kind: Any) -> Any:
    """Parse a `dense` attribute whose text has the sizes, and leaves the element type to `kind`."""
    if not str(kind).startswith("tensor<"):
        raise ValueError(f"a check test takes tensors, and not {kind}")
    return ir.Attribute.parse(f"{text}{ir.RankedTensorType(kind).element_type}>")


def _made(name: str, result: Any, *operands: Any, **attributes: Any) -> Any:
    return ir.Operation.create(name, [result], list(operands), attributes).result
