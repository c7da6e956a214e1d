"""Turn a TIR expression into a Python function, once, since reading TVM's nodes is slow.

A vector is handled one lane at a time.
"""

from collections.abc import Callable
from typing import Any

import tvm

from . import arithmetic, packed
from .memory import Fault, Memory, Pointer, Unknown, dtype_named
from .nodes import data_key, element_of, kind_of, layout_of, op_name

Scope = dict[Any, Any]  # by a variable's hash, with the lane for those after the first
Compiled = Callable[[Scope], Any]


def key_of(variable: Any, lane: int = 0) -> Any:
    return (hash(variable), lane) if lane else hash(variable)


def expression(node: Any, lane: int = 0) -> Compiled:
    kind = kind_of(node)
    if kind == "StringImm":
        return _constant(str(node.value))
    element, lanes = element_of(node)
    lane = lane if lanes > 1 else 0
    if kind == "Var":
        return _variable(key_of(node, lane))
    if kind == "Call":
        return _call(node, element, lane)
    if kind == "Select":
        return _choice(node.condition, node.true_value, node.false_value, lane)
    if kind == "Let":
        bind, body = binding(node.var, node.value), expression(node.body, lane)
        return lambda scope: (bind(scope), body(scope))[1]
    if kind == "Broadcast":
        return expression(node.value)
    dtype = dtype_named(element)
    if kind in ("IntImm", "FloatImm"):
        return _constant(int(node.value) if kind == "IntImm" else dtype.type(float(node.value)))
    if kind == "BufferLoad":
        where = address(node, lane)
        return lambda scope: where(scope).load(dtype)
    if kind == "Ramp":
        base, stride = expression(node.base), expression(node.stride)
        return lambda scope: base(scope) + lane * stride(scope)
    if kind == "Cast":
        value = expression(node.value, lane)
        return lambda scope: arithmetic.cast(value(scope), dtype)
    if not hasattr(node, "a"):
        raise Unknown(f"it has no rule for {kind}")
    a = expression(node.a, lane)
    if kind == "Not":
        return lambda scope: int(not a(scope))
    if kind == "bitwise_not":
        invert = arithmetic.operation(kind, dtype)
        return lambda scope: invert(a(scope))
    b = expression(node.b, lane)
    if kind in ("And", "Or"):
        return _logical(a, b, deciding=int(kind == "Or"))
    if compare := arithmetic.COMPARISONS.get(kind):
        return lambda scope: int(compare(a(scope), b(scope)))
    compute = arithmetic.operation(kind, dtype)
    return lambda scope: compute(a(scope), b(scope))


def binding(variable: Any, value: Any) -> Callable[[Scope], None]:
    """Return a function that binds the variable in a scope.

    A faulty value may have been hoisted out of its guard, so it only counts when it is used.
    """
    lanes = range(element_of(variable)[1])
    parts = [(key_of(variable, lane), expression(value, lane)) for lane in lanes]

    def bind(scope: Scope) -> None:
        for key, part in parts:
            try:
                scope[key] = part(scope)
            except Fault as fault:
                scope[key] = fault

    return bind


def address(access: Any, lane: int) -> Callable[[Scope], Pointer]:
    """Return a function that finds the element which a load or a store names."""
    buffer = access.source if hasattr(access, "source") else access.buffer
    layout, (element, lanes) = layout_of(buffer), element_of(buffer)
    if getattr(access, "predicate", None) is not None:
        raise Unknown("it has no rule for a masked access")
    size, name, data = dtype_named(element).itemsize, str(buffer.name), _variable(data_key(buffer))
    indices = [expression(index, lane // lanes) for index in access.indices]
    shape, strides = (list(map(expression, each)) for each in (layout.shape, layout.strides))
    start = expression(layout.elem_offset)

    def locate(scope: Scope) -> Pointer:
        flat, is_inside = 0, True
        for axis, index in enumerate(indices):
            position, extent = index(scope), shape[axis](scope)
            is_inside &= 0 <= position < extent
            flat = flat + position * strides[axis](scope) if strides else flat * extent + position
        pointer: Pointer = data(scope).moved(((start(scope) + flat) * lanes + lane % lanes) * size)
        if not pointer.holds(size):
            raise Fault(f"it goes out of the bounds of {name}")
        if not is_inside:
            raise Unknown(f"an index is outside the shape of {name}, but inside its memory")
        return pointer

    return locate


def _constant(value: Any) -> Compiled:
    return lambda scope: value


def _variable(key: Any) -> Compiled:
    def read(scope: Scope) -> Any:
        if key not in scope:
            raise Unknown("a variable has no value")
        if isinstance(value := scope[key], Fault):
            raise value
        return value

    return read


def _choice(condition: Any, then: Any, otherwise: Any, lane: int) -> Compiled:
    test, a, b = (expression(each, lane) for each in (condition, then, otherwise))
    return lambda scope: a(scope) if test(scope) else b(scope)


def _logical(a: Compiled, b: Compiled, deciding: int) -> Compiled:
    """Return an `and` or an `or` that either side may decide alone."""

    def compute(scope: Scope) -> Any:
        try:
            if a(scope) == deciding:
                return deciding
        except Fault:
            if b(scope) != deciding:
                raise
        return b(scope)

    return compute


def _call(node: Any, element: str, lane: int) -> Compiled:
    name, operands = op_name(node), list(node.args)
    if name == "if_then_else":
        return _choice(operands[0], operands[1], operands[2], lane)
    if name == "buffer_data":
        return _variable(data_key(operands[0]))
    if name == "tvm_throw_last_error":
        return _unknown("it raises an error")
    if name == "call_llvm_pure_intrin":
        intrinsic = tvm.target.codegen.llvm_get_intrinsic_name(int(operands[0].value))
        name = str(intrinsic).removeprefix("llvm.")
        # Old releases pass a count before the operands.
        operands = [each for each in operands[1:] if element_of(each)[0] == element]
        if not element.startswith("float"):
            raise Unknown(f"it has no rule for {intrinsic}")
    if name == "call_pure_extern":  # a function of the C library, as LowerIntrin names it
        name = str(operands.pop(0).value)
        name = name.removesuffix("f") if element == "float32" else name
        if name not in arithmetic.FUNCTIONS:
            raise Unknown(f"it has no rule for the external function {name}")
    compute = _function(name, element, node)
    arguments = [expression(operand, lane) for operand in operands]
    return lambda scope: compute(*[argument(scope) for argument in arguments])


def _function(name: str, element: str, node: Any) -> arithmetic.Operation:
    if name == "likely" or (name, element) == ("reinterpret", "handle"):
        return lambda value: value
    if name == "reinterpret":
        source, lanes = element_of(node.args[0])
        if lanes != element_of(node)[1]:
            raise Unknown("it reinterprets a vector as one of other lanes")
        types = dtype_named(source), dtype_named(element)
        return lambda value: arithmetic.reinterpret(value, *types)
    if name == "isnan":
        return lambda value: int(value != value)
    if name == "TVMBackendAllocWorkspace":
        return lambda device, number, size, *hints: Pointer(Memory(size))
    return packed.BUILTINS.get(name) or arithmetic.operation(name, dtype_named(element))


def _unknown(why: str) -> Compiled:
    def refuse(scope: Scope) -> None:
        raise Unknown(why)

    return refuse
