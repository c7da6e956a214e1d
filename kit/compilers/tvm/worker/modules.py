"""Get a program into an IRModule, and describe its functions."""

import importlib.util
import sys
from typing import Any

import tvm
from tvm import relax
from tvm.script.parser.core.entry import _default_globals

from .serving import must_know


def load(source: dict[str, Any]) -> Any:
    """The module as the front end makes it, before the compiler's own passes."""
    if source["format"] == "onnx":
        with must_know("this build cannot import ONNX models"):
            import onnx
            from tvm.relax.frontend.onnx import from_onnx
        module = from_onnx(onnx.load(source["path"]))
        # Without this, old releases use the batch's statistics; with it, no release does.
        return module if source["training"] else relax.transform.DecomposeOpsForInference()(module)
    with must_know("this release cannot parse the program"):
        return _execute(source["path"])


def _execute(path: str) -> Any:
    # TVMScript's decorators read their own source, so it has to be a real module in a real file.
    spec = importlib.util.spec_from_file_location("model", path)
    assert spec and spec.loader
    model = sys.modules["model"] = importlib.util.module_from_spec(spec)
    vars(model).update(_default_globals())  # printed TVMScript has its imports commented out
    sys.dont_write_bytecode = True
    spec.loader.exec_module(model)
    if found := [value for value in vars(model).values() if isinstance(value, tvm.IRModule)]:
        return found[-1]
    raise ValueError("it defines no IRModule; use @I.ir_module, or assign one to a variable")


def public_functions(module: Any) -> dict[str, Any]:
    functions = {
        n.name_hint: f for n, f in module.functions_items() if isinstance(f, relax.Function)
    }
    return {name: f for name, f in functions.items() if f.attrs and "global_symbol" in f.attrs}


def describe(function: Any) -> tuple[list[Any], list[Any]]:
    """A name, an element type and a shape for each input and each output."""
    # Struct info became plain types in 0.26.
    renamed = not hasattr(relax, "TensorStructInfo")
    inputs = [
        (_name(value), *_tensor(value.ty if renamed else value.struct_info))
        for value in function.params
    ]
    results = _leaves(function.ret_ty if renamed else function.ret_struct_info)
    return inputs, [(f"output {index}", *_tensor(leaf)) for index, leaf in enumerate(results)]


def _name(variable: Any) -> str:
    return str(getattr(variable, "name_hint", None) or variable.name)


def _leaves(kind: Any) -> list[Any]:
    if hasattr(kind, "fields"):
        return [leaf for field in kind.fields for leaf in _leaves(field)]
    return [kind]


def _tensor(kind: Any) -> tuple[str | None, list[int | str] | None]:
    if not type(kind).__name__.startswith("Tensor"):
        return None, None
    dtype = str(getattr(kind.dtype, "dtype", kind.dtype))
    if sizes := getattr(kind.shape, "values", None):
        return dtype, [int(size) if hasattr(size, "value") else str(size) for size in sizes]
    return dtype, ["?"] * kind.ndim if kind.ndim >= 0 else None
