"""Get a program into an IRModule, and describe its functions."""

import importlib
import re
import traceback
from typing import Any

import tvm
from tvm import relax

from . import kernels, stock
from .refusals import Refusal, refusing
from .stock import run_file as run_file

_HAS_STRUCT_INFO = hasattr(relax, "TensorStructInfo")  # it became plain types in 0.26
_COMPILING = re.compile(
    r"/tvm/(?:relax/frontend/(?!nn/)|ir/transform\.py|relax/vm_build\.py|\w+/build\.py)"
)


def load(source: dict[str, Any]) -> Any:
    """Return the module as the front end makes it, before the compiler's own passes."""
    if source["format"] == "onnx":
        with refusing("this build cannot import ONNX models", "unsupported"):
            import onnx

            importlib.import_module("tvm.relax.frontend.onnx")
        return stock.import_onnx(onnx.load(source["path"]), source["training"])
    try:
        return stock.load_script(source["path"])
    except Exception as error:
        if is_compilers_own(error):
            raise
        raise Refusal("this release cannot parse the program", "unknown-syntax") from error


def is_compilers_own(error: Exception) -> bool:
    """Tell whether the program got as far as a front end or a pass, which then failed."""
    files = (frame.filename for frame in traceback.extract_tb(error.__traceback__))
    return not isinstance(error, ImportError) and any(map(_COMPILING.search, files))


def describe_dialect() -> dict[str, bool]:
    """Return the fields of `Dialect`."""
    return {"tirx": hasattr(tvm, "tirx"), "plain_types": not _HAS_STRUCT_INFO}


def has_only_kernels(module: Any) -> bool:
    return not any(isinstance(each, relax.Function) for _, each in module.functions_items())


def bare_kernels(module: Any) -> dict[str, bool] | None:
    """Tell whether each public kernel has its name as its symbol. None if there is Relax too."""
    if not has_only_kernels(module):
        return None
    found = kernels.public_kernels(module).items()
    return {name: bool(f.attrs and f.attrs.get("global_symbol") == name) for name, f in found}


def public_functions(module: Any) -> dict[str, Any]:
    functions = {
        n.name_hint: f for n, f in module.functions_items() if isinstance(f, relax.Function)
    }
    return {name: f for name, f in functions.items() if f.attrs and "global_symbol" in f.attrs}


def describe(function: Any) -> tuple[list[Any], list[Any]]:
    """Return a name, an element type and a shape for each input and each output."""
    inputs = [(_name(value), *describe_tensor(type_of(value))) for value in function.params]
    results = leaves(function.ret_struct_info if _HAS_STRUCT_INFO else function.ret_ty)
    outputs = [(f"output {index}", *describe_tensor(leaf)) for index, leaf in enumerate(results)]
    return inputs, outputs


def type_of(expression: Any) -> Any:
    return expression.struct_info if _HAS_STRUCT_INFO else expression.ty


def _name(variable: Any) -> str:
    return str(getattr(variable, "name_hint", None) or variable.name)


def leaves(kind: Any) -> list[Any]:
    if hasattr(kind, "fields"):
        return [leaf for field in kind.fields for leaf in leaves(field)]
    return [kind]


def describe_tensor(kind: Any) -> tuple[str | None, list[int | str] | None]:
    if not type(kind).__name__.startswith("Tensor"):
        return None, None
    dtype = str(getattr(kind.dtype, "dtype", kind.dtype))
    if sizes := getattr(kind.shape, "values", None):
        return dtype, [
            int(size) if hasattr(size, "value") else kernels.spelled(size) for size in sizes
        ]
    return dtype, ["?"] * kind.ndim if kind.ndim >= 0 else None
