"""Spell the calls to `worker/stock.py` that an outcome's commands and a regression test make."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from kit.compilers import python_scripts
from kit.compilers.python_scripts import keywords, literal
from kit.core.values.arrays import Arrays

STOCK = Path(__file__).with_name("worker") / "stock.py"
ROUND_TRIP = ["tvm.ir.assert_structural_equal(mod, reparsed(mod))"]
Settings = dict[str, Any]
Roles = tuple[list[int], list[int]]  # the positions of a kernel's inputs, and of its outputs


def command(source: dict[str, Any], steps: Sequence[str]) -> list[str]:
    """Return a command that loads the staged source as `mod`, and then takes these steps."""
    file = literal(source["path"].name)
    loading = f"mod = load_script({file})"
    if source["format"] == "onnx":
        loading = importing(f"onnx.load({file})", source["training"])
    return python_scripts.command(STOCK, [loading, *steps])


def importing(model: str, is_training: bool) -> str:
    return f"mod = import_onnx({model}{', training=True' if is_training else ''})"


def applying(settings: Settings, passes: Sequence[str]) -> str:
    """Return a line that applies passes, which are named as the worker's `find_passes` does."""
    listed = ", ".join(f"tvm.{name}()" for name in passes)
    return f"mod = apply_passes(mod, [{listed}]{_configuration(settings)})"


def transforming(settings: Settings, passes: Sequence[str], result: str) -> list[str]:
    saving = f'open({literal(result)}, "w").write(mod.script(show_meta=True))'
    return [applying(settings, passes), saving]


def compiled(settings: Settings, kernels: dict[str, bool] | None) -> str:
    """Return an expression that compiles `mod`. `kernels` is from `Driver.bare_kernels`."""
    unnamed = [name for name, has_symbol in (kernels or {}).items() if not has_symbol]
    module = f"with_symbols(mod, {literal(unnamed)})" if unnamed else "mod"
    build = "relax.build" if kernels is None else "tvm.build"
    pipelines = keywords({"pipelines": settings["pipelines"]})
    return f"compile_module({module}, {build}{_configuration(settings)}{pipelines})"


def machine(settings: Settings, kernels: dict[str, bool] | None) -> str:
    """Return an expression for what runs the functions of `mod`."""
    library = compiled(settings, kernels)
    return f"relax.VirtualMachine({library}, tvm.cpu())" if kernels is None else library


def arguments(names: Sequence[str], inputs: Arrays, outputs: Arrays, roles: Roles | None) -> str:
    """Return a line that defines `arguments`, given an expression for each input.

    A kernel has `roles`. It takes its scalars as numbers, and its outputs as buffers of zeros.
    """
    values = dict(enumerate(names))
    if roles:
        takes, writes = roles
        values = {
            position: f"np.zeros({array.shape}, {literal(array.dtype.name)})"
            for position, array in zip(writes, outputs, strict=False)
        }
        for position, array, name in zip(takes, inputs, names, strict=True):
            values[position] = name if array.ndim or position in writes else f"{name}.item()"
    return f"arguments = to_tensors([{', '.join(values[each] for each in sorted(values))}])"


def calling(function: str, roles: Roles | None) -> list[str]:
    """Return the lines that define `outputs`."""
    call = f"vm[{literal(function)}](*arguments)"
    if not roles:
        return [f"outputs = to_arrays({call})"]
    return [call, f"outputs = [arguments[position].numpy() for position in {roles[1]}]"]


def _configuration(settings: Settings) -> str:
    cpu = settings["cpu"]
    spelled = "tvm.target.codegen.llvm_get_system_cpu()" if cpu == "host" else literal(cpu)
    target = f', {{"kind": "llvm", "mcpu": {spelled}}}' if cpu else ""
    return target + keywords(settings["context"])
