"""Answer the kit's requests to a build. To add a function, list it in `__init__.py` too."""

from collections.abc import Callable
from typing import Any

import tvm

from . import compiling, kernels, modules, resuming, stock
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

    def call(function: str, inputs: list[Any], meter: str | None = None, **options: int) -> Any:
        """Return the outputs, or else one sample by `meter`, which names a function of `stock`."""
        written = None
        if modules.has_only_kernels(module):
            inputs, written = kernels.arguments_for(module[function], inputs)
        arguments = stock.to_tensors(inputs)
        if meter:
            return getattr(stock, meter)(built, function, arguments, **options)
        result = built[function](*arguments)
        return stock.to_arrays(result if written is None else [arguments[n] for n in written])

    return call


def describe_kernel_call(source: Source, name: str, given: int) -> tuple[list[int], list[int]]:
    """Return the positions of a TIR function's inputs and outputs."""
    return kernels.roles(modules.load(source)[name], given)


def bare_kernels(source: Source) -> dict[str, bool] | None:
    return modules.bare_kernels(modules.load(source))


def find_passes(names: list[str]) -> list[str]:
    return [compiling.find_pass(name) for name in names]


def transform(source: Source, settings: Settings, passes: list[str]) -> str:
    return str(compiling.transform(modules.load(source), settings, passes).script(show_meta=True))


def round_trip(source: Source, settings: Settings) -> tuple[str, str] | None:
    compiling.require_known(settings)
    module = modules.load(source)
    printed, parsed = module.script(show_meta=True), stock.reparsed(module)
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
