"""What the kit may ask of a build. To add a function, list it in `__init__.py` too."""

from collections.abc import Callable
from typing import Any

import tvm

from . import compiling, kernels, measuring, modules, resuming, values
from .recording import Recorder
from .refusals import refusing

Source = dict[str, Any]
Settings = dict[str, Any]


def describe_functions(source: Source, given: int | None) -> dict[str, Any]:
    """Return the inputs and outputs of each public function.

    `given` is the number of inputs that the user has, which only a TIR function goes by.
    """
    module = modules.load(source)
    if modules.has_only_kernels(module):
        found = kernels.public_kernels(module)
        with refusing("the kit cannot tell what this TIR function takes", "unsupported"):
            return {name: kernels.describe(kernel, given) for name, kernel in found.items()}
    functions = modules.public_functions(module)
    return {name: modules.describe(function) for name, function in functions.items()}


def build(source: Source, settings: Settings) -> Callable[..., Any]:
    module = resuming.load(source)
    built = resuming.build(source, module, settings)

    def call(metric: str | None = None, **arguments: Any) -> Any:
        """The outputs, or with `metric` one sample of it."""
        if metric:
            return getattr(measuring, metric)(built, module, **arguments)
        if modules.has_only_kernels(module):
            return kernels.call(built, module, **arguments)
        return values.call(built, **arguments)

    return call


def describe_kernel_call(source: Source, name: str, given: int) -> tuple[list[int], list[int]]:
    """The positions of a TIR function's inputs and outputs."""
    return kernels.roles(modules.load(source)[name], given)


def has_only_kernels(source: Source) -> bool:
    return modules.has_only_kernels(modules.load(source))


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
    with open(log, "w") as file:
        record(source, settings, passes, Recorder(file, complete))


def record(source: Source, settings: Settings, passes: list[str], recorder: Recorder) -> None:
    module = resuming.load(source, recorder.start)
    if passes:
        compiling.transform(module, settings, find_passes(passes), [recorder.start(None, module)])
    else:
        resuming.build(source, module, settings, recorder.start)
