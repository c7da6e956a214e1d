"""Measure a compilation: its time, its size, its passes and its kernels."""

import time
from collections.abc import Callable
from typing import Any

import tvm

from . import compiling, kernels, modules, resuming, stock

Source = dict[str, Any]
Settings = dict[str, Any]


def compile_time(source: Source, settings: Settings) -> float:
    module = resuming.load(source)
    return stock.cpu_seconds(lambda: resuming.build(source, module, settings))


def size(source: Source, settings: Settings) -> int:
    return stock.object_bytes(_executable(source, settings))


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
    """Return each kernel's TIR while it has its loops and blocks, and the assembly of them all."""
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
