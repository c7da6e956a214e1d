"""What the kit may ask of a build. Arguments and results are JSON; add a function to add a verb."""

import contextlib
import functools
import inspect
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import tvm

from . import compiling, modules, values
from .recording import Recorder
from .serving import serve

IDLE_SECONDS = 300
_OWNER = "KIT_OWNER_PID"
_operations: dict[str, Callable[..., Any]] = {}
Function = TypeVar("Function", bound=Callable[..., Any])
Source = dict[str, Any]
Settings = dict[str, Any]


def start(address: str, owner: int) -> None:
    with contextlib.suppress(Exception):  # reported if ONNX is ever needed
        import tvm.relax.frontend.onnx  # noqa: F401
    inspect.stack()  # fills a cache that would cost every use of TVMScript a quarter of a second
    os.environ[_OWNER] = str(owner)
    serve(Path(address), _operations, owner, IDLE_SECONDS)


def operation(function: Function) -> Function:
    _operations[function.__name__] = function
    return function


def hold(machine: Any, address: str) -> None:
    """Answer `run` at this address until it is deleted. Saving a module would need a linker."""
    serve(Path(address), {"run": functools.partial(values.call, machine)}, int(os.environ[_OWNER]))


@operation
def signatures(source: Source) -> dict[str, Any]:
    functions = modules.public_functions(modules.load(source))
    return {name: modules.describe(function) for name, function in functions.items()}


@operation
def build(source: Source, settings: Settings, address: str) -> list[str]:
    module = modules.load(source)
    names = list(modules.public_functions(module))
    hold(compiling.build(module, settings), address)
    return names


@operation
def find_passes(names: list[str]) -> list[str]:
    return [compiling.find_pass(name) for name in names]


@operation
def transform(source: Source, settings: Settings, passes: list[str]) -> str:
    return str(compiling.transform(modules.load(source), settings, passes).script(show_meta=True))


@operation
def round_trip(source: Source) -> tuple[str, str] | None:
    module = modules.load(source)
    printed = module.script(show_meta=True)
    parsed = tvm.script.from_source(printed)
    try:
        tvm.ir.assert_structural_equal(module, parsed)
    except ValueError as difference:
        if (reprinted := parsed.script(show_meta=True)) != printed:
            return printed, reprinted
        return printed, f"{printed}\n# It prints alike, but differs:\n{difference}"
    return None


@operation
def trace(source: Source, settings: Settings, passes: list[str], log: str, complete: bool) -> None:
    module = modules.load(source)
    with open(log, "w") as file:
        instruments = [Recorder(file, module, complete).instrument()]
        if passes:
            compiling.transform(module, settings, find_passes(passes), instruments)
        else:
            compiling.build(module, settings, instruments)
