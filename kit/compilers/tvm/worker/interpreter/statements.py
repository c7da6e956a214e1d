"""Run a TIR function."""

import contextlib
import math
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

from .. import kernels
from .expressions import Scope, address, binding, expression
from .memory import Fault, Memory, Pointer, Tensor, Unknown, Unwritten, dtype_named
from .nodes import data_key, element_of, kind_of, layout_of, op_name
from .packed import as_packed

Step = Callable[[Scope], Any]
LOOP_ITERATIONS = 400_000  # a few seconds
_REDUCTION_AXIS, _THREAD_LOOP, _PACKED_CALL = 2, 4, 1  # from TVM's enumerations
_PLAIN_ATTRIBUTES = (
    *("pragma_auto_unroll", "pragma_unroll", "pragma_scope", "storage_alignment", "compute_scope"),
    *("device_id", "device_type", "extern_scope"),
)


class Budget:
    def __init__(self) -> None:
        self._left = LOOP_ITERATIONS

    def spend(self) -> None:
        self._left -= 1
        if self._left < 0:
            raise Unknown(f"it takes more than {LOOP_ITERATIONS} loop iterations")


class _Return(Exception):
    pass


class InterpretedKernel:
    def __init__(self, function: Any, budget: Budget) -> None:
        if "layout=" in function.script().replace("layout=None", ""):
            raise Unknown("a buffer has a layout of its own")
        self._function, self._budget = function, budget
        self._body = self._statement(function.body)

    def run(self, arguments: Sequence[Any]) -> None:
        function = self._function
        if function.attrs and int(function.attrs.get("calling_conv", 0)) == _PACKED_CALL:
            arguments = as_packed(arguments, len(function.params))
        if len(arguments) != len(function.params):
            raise Unknown("a kernel takes other arguments than it is given")
        scope: Scope = {}
        tensors = []
        for parameter, argument in zip(function.params, arguments, strict=True):
            if (buffer := kernels.buffer_of(function, parameter)) is None:
                scope[hash(parameter)] = argument
            else:
                tensors.append((buffer, argument))
                _bind(buffer, argument, scope)
        for buffer, tensor in tensors:
            shape = tuple(expression(size)(scope) for size in layout_of(buffer).shape)
            if shape != tensor.shape:
                raise Fault(f"{buffer.name} has the shape {shape}, and is given {tensor.shape}")
        with contextlib.suppress(_Return):
            self._body(scope)

    def _statement(self, node: Any) -> Step:
        kind = kind_of(node)
        if kind == "SeqStmt":
            return _in_order([self._statement(each) for each in node.seq])
        if kind in ("For", "While"):
            return self._for(node) if kind == "For" else self._while(node)
        if kind == "BlockRealize":
            return self._block(node)
        if kind == "IfThenElse":
            test, then = expression(node.condition), self._statement(node.then_case)
            otherwise = _in_order([]) if node.else_case is None else self._statement(node.else_case)
            return lambda scope: then(scope) if test(scope) else otherwise(scope)
        # Up to 0.21, a declaration holds the statements that follow it.
        rest = [self._statement(node.body)] if hasattr(node, "body") else []
        return _in_order([*_simple(node), *rest])

    def _for(self, node: Any) -> Step:
        if int(node.kind) == _THREAD_LOOP:
            raise Unknown("it has no rule for GPU threads")
        first, extent = expression(node.min), expression(node.extent)
        step = None if getattr(node, "step", None) is None else expression(node.step)
        key, body, spend = hash(node.loop_var), self._statement(node.body), self._budget.spend

        def run(scope: Scope) -> None:
            start = first(scope)
            for index in range(start, start + extent(scope), step(scope) if step else 1):
                spend()
                scope[key] = index
                body(scope)

        return run

    def _while(self, node: Any) -> Step:
        test, body = expression(node.condition), self._statement(node.body)

        def run(scope: Scope) -> None:
            while test(scope):
                self._budget.spend()
                body(scope)

        return run

    def _block(self, realize: Any) -> Step:
        block, test = realize.block, expression(realize.predicate)
        if len(block.match_buffers):
            raise Unknown("it has no rule for a block that matches buffers")
        axes = zip(block.iter_vars, realize.iter_values, strict=True)
        steps: list[Step] = [binding(axis.var, value) for axis, value in axes]
        steps += [_allocation(data_key(b), b, layout_of(b)) for b in block.alloc_buffers]
        if block.init is not None:
            init = self._statement(block.init)
            reduced = [axis for axis in block.iter_vars if int(axis.iter_type) == _REDUCTION_AXIS]
            starts = [(hash(axis.var), expression(axis.dom.min)) for axis in reduced]
            # It runs in the first iteration of the reduction, and so not at all if there is none.
            steps.append(lambda s: all(s[key] == start(s) for key, start in starts) and init(s))
        body = _in_order([*steps, self._statement(block.body)])
        return lambda scope: test(scope) and body(scope)


def _simple(node: Any) -> list[Step]:
    kind = kind_of(node)
    if kind == "BufferStore":
        return [_store(node)]
    if kind in ("Bind", "LetStmt"):
        return [binding(node.var, node.value)]
    if kind == "AllocBuffer":
        return [_allocation(data_key(node.buffer), node.buffer, layout_of(node.buffer))]
    if kind == "Allocate":
        return [_allocation(hash(node.buffer_var), node, node)]
    if kind == "DeclBuffer":
        if getattr(node, "data", None) is None:
            return []
        key, data = data_key(node.buffer), expression(node.data)
        return [lambda scope: scope.update({key: data(scope)})]
    if kind == "AttrStmt" and str(node.attr_key).startswith(_PLAIN_ATTRIBUTES):
        return []
    if kind == "AssertStmt":
        test = expression(node.condition)
        return [lambda scope: test(scope) or _raise(Unknown("an assertion fails"))]
    is_call = kind == "Evaluate" and kind_of(node.value) == "Call"
    if kind == "Return" or (is_call and op_name(node.value) == "ret"):
        return [lambda scope: _raise(_Return())]
    if kind == "Evaluate":
        return [expression(node.value)]
    raise Unknown(f"it has no rule for {getattr(node, 'attr_key', kind)}")


def _store(node: Any) -> Step:
    element, lanes = element_of(node.value)
    if element != element_of(node.buffer)[0]:
        raise Unknown("it stores a value in a buffer of another type")
    dtype = dtype_named(element)
    parts = [(address(node, lane), expression(node.value, lane)) for lane in range(lanes)]

    def run(scope: Scope) -> None:
        stores = []
        for where, value in parts:
            pointer = where(scope)
            try:
                stores.append((pointer, value(scope)))
            except Unwritten:
                stores.append((pointer, None))
        for pointer, result in stores:
            pointer.store(dtype, result)

    return run


def _allocation(key: int, typed: Any, layout: Any) -> Step:
    if len(getattr(layout, "strides", ())):
        raise Unknown("it allocates a buffer with strides")
    element, lanes = element_of(typed)
    size = dtype_named(element).itemsize * lanes
    shape = list(map(expression, layout.shape if hasattr(layout, "shape") else layout.extents))

    def run(scope: Scope) -> None:
        scope[key] = Pointer(Memory(size * math.prod(extent(scope) for extent in shape)))

    return run


def _bind(buffer: Any, tensor: Tensor, scope: Scope) -> None:
    """Give values to the variables in a parameter's type."""
    layout, (element, lanes) = layout_of(buffer), element_of(buffer)
    is_bool = (element, tensor.dtype.name) == ("int8", "bool")  # which is how one is stored
    if lanes != 1 or not (is_bool or element == tensor.dtype.name):
        raise Unknown(f"{buffer.name} is given a tensor of another type")
    scope[data_key(buffer)] = tensor.pointer
    compact = [math.prod(tensor.shape[axis + 1 :]) for axis in range(len(tensor.shape))]
    pairs = [*zip(layout.strides, compact, strict=False), (layout.elem_offset, 0)]
    for declared, actual in [*zip(layout.shape, tensor.shape, strict=False), *pairs]:
        while kind_of(declared) == "Cast":
            declared = declared.value
        if kind_of(declared) == "Var":
            scope.setdefault(hash(declared), actual)


def _in_order(steps: Sequence[Step]) -> Step:
    if len(steps) == 1:
        return steps[0]

    def run(scope: Scope) -> None:
        for step in steps:
            step(scope)

    return run


def _raise(error: Exception) -> NoReturn:
    raise error
