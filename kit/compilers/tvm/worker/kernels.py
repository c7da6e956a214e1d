"""A bare TIR function, as one that takes the buffers that it reads and returns those it writes."""

import ast
import re
from typing import Any

import numpy as np
import tvm

tir: Any = getattr(tvm, "tirx", None) or tvm.tir  # it was renamed in 0.25
_VIEWS = (".match_buffer", ".decl_buffer", ".Buffer")


def public_kernels(module: Any) -> dict[str, Any]:
    kernels = {n.name_hint: f for n, f in module.functions_items() if isinstance(f, tir.PrimFunc)}
    public = {name: f for name, f in kernels.items() if f.attrs and "global_symbol" in f.attrs}
    return public or kernels


def roles(kernel: Any, given: int | None = None) -> tuple[list[int], list[int]]:
    """The positions of the inputs and of the outputs. One that is read and then written is both.

    If a value is `given` for every parameter, as in TVM's own calls, they are all inputs.
    """
    buffers = [n for n, each in enumerate(kernel.params) if buffer_of(kernel, each) is not None]
    accesses = _Accesses(kernel.script()).by_parameter
    history = {position: accesses[position] for position in buffers}
    # What an external call does with a buffer is not to be seen.
    outputs = [position for position, seen in history.items() if any(seen)] or list(buffers)
    everything = list(range(len(kernel.params)))
    if given == len(everything):
        return everything, outputs
    return [n for n in everything if history.get(n, [])[:1] != [True]], outputs


class _Accesses(ast.NodeVisitor):
    """Whether each access to a parameter is a write, in order.

    It reads the printed function, since TVM's own visitors differ from release to release.
    """

    def __init__(self, script: str) -> None:
        function = next(n for n in ast.parse(script).body if isinstance(n, ast.FunctionDef))
        self.by_parameter: list[list[bool]] = [[] for _ in function.args.args]
        names = (argument.arg for argument in function.args.args)
        self._by_name = dict(zip(names, self.by_parameter, strict=True))
        for statement in function.body:
            self.visit(statement)

    def visit_Assign(self, node: ast.Assign) -> None:
        value = node.value
        if isinstance(value, ast.Call) and ast.unparse(value.func).endswith(_VIEWS):
            named = (each.id for each in ast.walk(value) if isinstance(each, ast.Name))
            if source := next((name for name in named if name in self._by_name), None):
                self._by_name[ast.unparse(node.targets[0])] = self._by_name[source]
                return
        for part in (value, *node.targets):
            self.visit(part)

    def visit_Call(self, node: ast.Call) -> None:
        if not ast.unparse(node.func).endswith((".reads", ".writes")):
            self.generic_visit(node)

    def visit_Subscript(self, node: ast.Subscript) -> None:
        self.visit(node.slice)
        self._by_name.get(ast.unparse(node.value), []).append(isinstance(node.ctx, ast.Store))


def describe(kernel: Any, given: int | None) -> tuple[list[Any], list[Any]]:
    """Return a kernel's inputs and outputs, in the form of `modules.describe`."""
    inputs, outputs = ([_described(kernel, n) for n in side] for side in roles(kernel, given))
    return inputs, outputs


def arguments_for(kernel: Any, inputs: list[Any]) -> tuple[list[Any], list[int]]:
    """Return a kernel's arguments, and the positions of its outputs, which start as zeros."""
    positions, outputs = roles(kernel, len(inputs))
    values = dict(zip(positions, inputs, strict=True))
    sizes = {}
    for position, value in values.items():
        if (buffer := buffer_of(kernel, kernel.params[position])) is None:
            sizes[_name(kernel.params[position])] = value.item()
        else:
            sizes.update(zip(map(str, buffer.shape), value.shape, strict=True))
    arguments = []
    for position, parameter in enumerate(kernel.params):
        if (buffer := buffer_of(kernel, parameter)) is None:
            arguments.append(values[position].item())
        elif position in values:
            arguments.append(values[position])
        else:
            shape = [_evaluated(size, sizes) for size in buffer.shape]
            arguments.append(np.zeros(shape, str(buffer.dtype)))
    return arguments, outputs


class UnknownSize(Exception):
    reason = "unsupported"


def _evaluated(size: Any, sizes: dict[str, int]) -> int:
    if hasattr(size, "value") and isinstance(size.value, int):
        return size.value
    if str(size) in sizes:
        return sizes[str(size)]
    operations = {
        "Add": int.__add__,
        "Sub": int.__sub__,
        "Mul": int.__mul__,
        "FloorDiv": int.__floordiv__,
    }
    if operation := operations.get(type(size).__name__):
        return operation(_evaluated(size.a, sizes), _evaluated(size.b, sizes))
    raise UnknownSize(f"no input tells the output's size {size}; give a value for every parameter")


def buffer_of(kernel: Any, parameter: Any) -> Any:
    if hasattr(kernel, "buffer_map"):
        return kernel.buffer_map.get(parameter)
    return parameter if "Buffer" in type(getattr(parameter, "ty", None)).__name__ else None


def spelled(size: Any) -> str:
    """Return a size as its author wrote it: `n + 1` for `n + T.int64(1)`."""
    return re.sub(r"T\.int\d+\((-?\d+)\)", r"\1", str(size))


def _name(variable: Any) -> str:
    return str(getattr(variable, "name_hint", None) or variable.name)


def _described(kernel: Any, position: int) -> tuple[str, str, list[int | str]]:
    parameter = kernel.params[position]
    if (buffer := buffer_of(kernel, parameter)) is None:
        return _name(parameter), str(getattr(parameter, "ty", None) or parameter.dtype), []
    shape = [
        size.value if type(size).__name__ == "IntImm" else spelled(size) for size in buffer.shape
    ]
    return _name(buffer), str(buffer.dtype), shape
