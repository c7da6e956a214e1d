"""Drive any TVM. The worker calls these functions, and scripts and tests get their source."""

import importlib.util
import os
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np
import tvm
from tvm import relax
from tvm.script.parser.core.entry import _default_globals


def import_onnx(model: Any, training: bool = False) -> Any:
    """Import a model. Undecomposed, old releases use the batch's statistics; else none does."""
    from tvm.relax.frontend.onnx import from_onnx

    mod = from_onnx(model)
    return mod if training else relax.transform.DecomposeOpsForInference()(mod)


def run_file(path: str, given: dict[str, Any]) -> dict[str, Any]:
    """Run a file of Python, and return its variables."""
    # TVMScript reads the source of what it decorates, so this has to be a real module.
    spec = importlib.util.spec_from_file_location("model", path)
    assert spec and spec.loader
    model = sys.modules["model"] = importlib.util.module_from_spec(spec)
    vars(model).update(given)
    sys.dont_write_bytecode = True
    spec.loader.exec_module(model)
    return vars(model)


def load_script(path: str) -> Any:
    variables = run_file(path, _default_globals())  # printed TVMScript has no imports
    if found := [value for value in variables.values() if isinstance(value, tvm.IRModule)]:
        return found[-1]
    if bare := {name: f for name, f in variables.items() if isinstance(f, tvm.ir.BaseFunc)}:
        return tvm.IRModule(bare)
    raise ValueError("it defines no IRModule; use @I.ir_module, or assign one to a variable")


def reparsed(mod: Any) -> Any:
    return tvm.script.from_source(mod.script(show_meta=True))


def apply_passes(mod: Any, passes: Iterable[Any], target: Any = "llvm", **context: Any) -> Any:
    with tvm.target.Target(target), tvm.transform.PassContext(**context):
        for each in passes:
            mod = each(mod)
    return mod


def with_symbols(mod: Any, names: list[str]) -> Any:
    """Return the module with a global symbol on these kernels, so that they can be called."""
    functions = {variable.name_hint: f for variable, f in mod.functions_items()}
    named = {name: functions[name].with_attr("global_symbol", name) for name in names}
    return tvm.IRModule({**functions, **named})


def compile_module(
    mod: Any, build: Any, target: Any = "llvm", pipelines: Iterable[str] = (), **context: Any
) -> Any:
    """Compile with `build`, which is `relax.build`, or `tvm.build` if there are only kernels."""
    with tvm.target.Target(target) as target, tvm.transform.PassContext(**context):
        for name in pipelines:
            mod = relax.get_pipeline(name)(mod)
        return build(mod, target=target)


def to_tensors(values: list[Any]) -> list[Any]:
    tensor = getattr(tvm.runtime, "tensor", None) or tvm.nd.array
    return [tensor(each) if isinstance(each, np.ndarray) else each for each in values]


def to_arrays(value: Any) -> list[Any]:
    if hasattr(value, "numpy"):
        return [value.numpy()]
    if type(value).__name__.startswith("Shape"):
        return [np.array(list(value), np.int64)]
    if isinstance(value, int | float):
        return [np.array(value)]
    return [] if value is None else [array for field in value for array in to_arrays(field)]


def time_of_call(vm: Any, function: str, arguments: list[Any], **repeating: int) -> float:
    os.environ["TVM_NUM_THREADS"] = "1"
    return float(vm.time_evaluator(function, tvm.cpu(), number=1, **repeating)(*arguments).min)


def memory_of_call(vm: Any, function: str, arguments: list[Any]) -> int:
    """Return how far one call raises the peak of this process's resident memory."""
    Path("/proc/self/clear_refs").write_text("5")
    before = peak_bytes()
    vm[function](*arguments)
    return peak_bytes() - before


def peak_bytes() -> int:
    return 1024 * int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])


def cpu_seconds(work: Callable[[], object]) -> float:
    started = time.process_time()
    _result = work()
    return time.process_time() - started


def object_bytes(compiled: Any) -> int:
    """Return the size of the object files that `export_library` would link."""
    sizes = []

    def add_up(output: str, objects: list[str], **options: Any) -> None:
        sizes.append(sum(map(os.path.getsize, objects)))

    with tempfile.TemporaryDirectory() as folder:
        compiled.export_library(f"{folder}/model.so", fcompile=add_up)
    return sum(sizes)
