"""Run a Relax function. A tuple is a list, a shape is a tuple, and storage is a pointer."""

from typing import Any

import numpy as np

from .. import modules
from . import builtins, ops
from .expressions import Scope, expression
from .memory import Fault, Tensor, Unknown, dtype_named
from .nodes import kind_of, op_name
from .statements import Budget, InterpretedKernel


class Machine:
    def __init__(self, functions: dict[str, Any]) -> None:
        self._functions, self._budget = functions, Budget()
        self._kernels: dict[str, InterpretedKernel] = {}

    def call(self, name: str, arguments: list[Any]) -> Any:
        function = self._functions[name]
        if kind_of(function) == "PrimFunc":
            if name not in self._kernels:
                self._kernels[name] = InterpretedKernel(function, self._budget)
            return self._kernels[name].run(arguments)
        if len(arguments) != len(function.params):
            raise Unknown(f"{name} takes other arguments here")
        self._budget.spend()
        scope = {hash(each): value for each, value in zip(function.params, arguments, strict=True)}
        _match([modules.type_of(each) for each in function.params], arguments, scope)
        return self._value(function.body, scope)

    def _value(self, node: Any, scope: Scope) -> Any:
        match kind_of(node):
            case "Var":
                return scope[hash(node)]
            case "SeqExpr":
                for binding in (each for block in node.blocks for each in block.bindings):
                    value = scope[hash(binding.var)] = self._value(binding.value, scope)
                    if kind_of(binding) == "MatchCast":
                        _match([modules.type_of(binding)], [value], scope)
                return self._value(node.body, scope)
            case "Call":
                return self._call(node, scope)
            case "Constant":
                held = node.data if hasattr(node, "data") else node.value
                if isinstance(held, str) or not hasattr(held, "numpy"):
                    return str(held)
                return Tensor.of(held.numpy())
            case "Tuple":
                return [self._value(field, scope) for field in node.fields]
            case "TupleGetItem":
                return self._value(node.tuple_value, scope)[int(node.index)]
            case "ShapeExpr":
                return tuple(expression(size)(scope) for size in node.values)
            case "If":
                test = self._value(node.cond, scope)
                is_true = test.array().item() if isinstance(test, Tensor) else test
                return self._value(node.true_branch if is_true else node.false_branch, scope)
            case "PrimValue":
                return expression(node.value)(scope)
            case "StringImm" | "DataTypeImm":
                return str(node.value)
            case "GlobalVar" | "ExternFunc":
                return node
        return expression(node)(scope)

    def _call(self, node: Any, scope: Scope) -> Any:
        arguments = [self._value(argument, scope) for argument in node.args]
        if kind_of(node.op) != "Op":
            return self._apply(self._value(node.op, scope), arguments)
        name = op_name(node)
        if name == "call_tir":
            results = _allocated(modules.type_of(node), scope)
            outputs = results if isinstance(results, list) else [results]
            sizes = arguments[2] if len(arguments) > 2 else ()
            self._apply(arguments[0], [*arguments[1], *outputs, *sizes])
            return results
        if name == "vm.call_tir_dyn":
            *tensors, sizes = arguments[1]
            return self._apply(arguments[0], [*tensors, *sizes])
        if name == "call_pure_packed":
            return self._apply(arguments[0], arguments[1:])
        if name == "call_builtin_with_ctx":
            return self._apply(arguments[0], arguments[1])
        if name in builtins.OPS:
            return builtins.OPS[name](*arguments)
        return _checked(ops.apply(name, arguments, node.attrs), modules.type_of(node), scope)

    def _apply(self, callee: Any, arguments: list[Any]) -> Any:
        if kind_of(callee) == "GlobalVar":
            return self.call(str(callee.name_hint), arguments)
        name = str(callee.global_symbol)
        if name not in builtins.PACKED:
            raise Unknown(f"it has no rule for {name}")
        return builtins.PACKED[name](*arguments)


def _sizes_in(declared: Any) -> list[Any] | None:
    sizes = getattr(getattr(declared, "shape", declared), "values", None)
    return None if sizes is None else list(sizes)


def _match(types: list[Any], values: list[Any], scope: Scope) -> None:
    """Give values to the symbolic sizes in these types, and check the other sizes."""
    pairs: list[tuple[Any, int]] = []
    for declared, value in zip(types, values, strict=True):
        if isinstance(value, list):
            _match(list(declared.fields), value, scope)
        elif (sizes := _sizes_in(declared)) is not None:
            pairs += zip(sizes, getattr(value, "shape", value), strict=True)
    for size, actual in pairs:
        if kind_of(size) == "Var":
            scope.setdefault(hash(size), actual)
    for size, actual in pairs:
        if (required := expression(size)(scope)) != actual:
            raise Fault(f"a size is declared as {required}, and is {actual}")


def _allocated(declared: Any, scope: Scope) -> Any:
    if hasattr(declared, "fields"):
        return [_allocated(field, scope) for field in declared.fields]
    if (sizes := _sizes_in(declared)) is None:
        raise Unknown("a kernel's result has no shape")
    shape = tuple(expression(size)(scope) for size in sizes)
    return Tensor.empty(shape, dtype_named(str(modules.describe_tensor(declared)[0])))


def _checked(result: Any, declared: Any, scope: Scope) -> Any:
    """An op's result in its declared type. Another shape means that the op was misunderstood."""
    if isinstance(result, list):
        return [_checked(*pair, scope) for pair in zip(result, declared.fields, strict=True)]
    array, sizes = np.asarray(result), _sizes_in(declared)
    if sizes is not None and tuple(expression(size)(scope) for size in sizes) != array.shape:
        raise Unknown("an op's result has another shape than is declared")
    return Tensor.of(ops.cast(array, dtype_named(str(modules.describe_tensor(declared)[0]))))
