"""What the kit may ask of a build. To add a function, list it in `__init__.py` too."""

import functools
from collections.abc import Callable
from typing import Any

import tvm

from . import compiling, modules, values
from .recording import Recorder

Source = dict[str, Any]
Settings = dict[str, Any]


def describe_functions(source: Source) -> dict[str, Any]:
    functions = modules.public_functions(modules.load(source))
    return {name: modules.describe(function) for name, function in functions.items()}


def build(source: Source, settings: Settings) -> Callable[..., Any]:
    return functools.partial(values.call, compiling.build(modules.load(source), settings))


def find_passes(names: list[str]) -> list[str]:
    return [compiling.find_pass(name) for name in names]


def transform(source: Source, settings: Settings, passes: list[str]) -> str:
    return str(compiling.transform(modules.load(source), settings, passes).script(show_meta=True))


def round_trip(source: Source, settings: Settings) -> tuple[str, str] | None:
    compiling.require_known(settings)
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


def trace(source: Source, settings: Settings, passes: list[str], log: str, complete: bool) -> None:
    module = modules.load(source)
    with open(log, "w") as file:
        instruments = [Recorder(file, module, complete).instrument()]
        if passes:
            compiling.transform(module, settings, find_passes(passes), instruments)
        else:
            compiling.build(module, settings, instruments)
