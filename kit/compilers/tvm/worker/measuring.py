"""Take one sample of a metric. `kit/compilers/tvm/scripts.py` does the same in plain Python."""

import os
import re
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import tvm

from . import compiling, kernels, modules, resuming

Source = dict[str, Any]
Settings = dict[str, Any]


def run_time(
    built: Any, module: Any, function: str, inputs: list[Any], repeat: int, seconds: float
) -> float:
    os.environ["TVM_NUM_THREADS"] = "1"
    timer = built.time_evaluator(
        function, tvm.cpu(), number=1, repeat=repeat, min_repeat_ms=round(seconds * 1000)
    )
    return float(timer(*_arguments(module, function, inputs)).min)


def memory(built: Any, module: Any, function: str, inputs: list[Any]) -> int:
    """How far one call raises the peak of this process's resident memory."""
    arguments = _arguments(module, function, inputs)
    Path("/proc/self/clear_refs").write_text("5")
    before = _peak_bytes()
    built[function](*arguments)
    return _peak_bytes() - before


def compile_time(source: Source, settings: Settings) -> float:
    module = resuming.load(source)
    started = time.process_time()
    resuming.build(source, module, settings)
    return time.process_time() - started


def size(source: Source, settings: Settings) -> int:
    """Return the bytes of the object files that `export_library` would link."""
    sizes: list[int] = []

    def add_up(output: str, objects: list[str], **options: Any) -> None:
        sizes.extend(map(os.path.getsize, objects))

    with tempfile.TemporaryDirectory() as folder:
        _executable(source, settings).export_library(f"{folder}/model.so", fcompile=add_up)
    return sum(sizes)


def pass_times(source: Source, settings: Settings) -> dict[str, float]:
    """Return each pass's time, without the passes inside it. What is left is mostly LLVM's."""
    outside = "(LLVM, and the rest outside any pass)"
    times: dict[str, float] = {}
    running, since = [outside], 0.0

    def switch(change: Callable[[], object]) -> None:
        nonlocal since
        now = time.process_time()
        times[running[-1]] = times.get(running[-1], 0) + now - since
        since = now
        change()

    class Hooks:
        def run_before_pass(self, module: Any, info: Any) -> None:
            switch(lambda: running.append(str(info.name).rpartition(".")[2]))

        def run_after_pass(self, module: Any, info: Any) -> None:
            switch(running.pop)

    module = modules.load(source)
    instrument = tvm.instrument.pass_instrument(Hooks)()
    since = time.process_time()
    compiling.build(module, settings, [instrument])
    switch(lambda: None)
    return times


def describe_kernels(source: Source, settings: Settings) -> tuple[dict[str, str], str]:
    """Each kernel's TIR while it still has its loops and blocks, and the assembly of them all."""
    scripts: dict[str, str] = {}

    class Hooks:
        def run_before_pass(self, module: Any, info: Any) -> None:
            for name, function in module.functions_items():
                if isinstance(function, kernels.tir.PrimFunc) and name.name_hint not in scripts:
                    scripts[name.name_hint] = function.script()

    executable = _executable(source, settings, [tvm.instrument.pass_instrument(Hooks)()])
    return scripts, "\n".join(_assembly(getattr(executable, "mod", executable)))


def _assembly(library: Any) -> list[str]:
    # tvm-ffi renamed all three.
    kind = getattr(library, "kind", None) or library.type_key
    imports = library.imports if hasattr(library, "imports") else library.imported_modules
    found = [text for each in imports for text in _assembly(each)]
    if kind == "llvm":
        found.append((getattr(library, "inspect_source", None) or library.get_source)("s"))
    return found


def _executable(source: Source, settings: Settings, instruments: Any = ()) -> Any:
    return compiling.compile_module(modules.load(source), settings, instruments)


def _arguments(module: Any, function: str, inputs: list[Any]) -> list[Any]:
    if modules.has_only_kernels(module):
        inputs = kernels.arguments_for(module[function], inputs)[0]
    tensor = getattr(tvm.runtime, "tensor", None) or tvm.nd.array
    return [tensor(each) if isinstance(each, np.ndarray) else each for each in inputs]


def _peak_bytes() -> int:
    [kibibytes] = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    return int(kibibytes) * 1024
