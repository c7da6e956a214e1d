"""Run TVM's passes under the settings of a request."""

import operator
from collections.abc import Sequence
from typing import Any

import tvm
from tvm import relax

from . import stock
from .modules import bare_kernels, has_only_kernels
from .refusals import reading_options

# `tir` was split into `tirx` and `s_tir` in 0.25.
_PASS_PACKAGES = ("relax", "tir", "tirx", "s_tir", "ir")


def require_known(settings: dict[str, Any]) -> None:
    """Refuse an unknown option, which would otherwise count as a failure or never be looked at."""
    _configuration(settings)
    with reading_options():
        for name in settings["pipelines"]:
            relax.get_pipeline(name)


def _configuration(settings: dict[str, Any], instruments: Sequence[Any] = ()) -> dict[str, Any]:
    """Return the target and the pass context's arguments, if this release accepts them."""
    with reading_options():
        cpu = settings["cpu"]
        cpu = tvm.target.codegen.llvm_get_system_cpu() if cpu == "host" else cpu
        target = {"kind": "llvm", "mcpu": cpu} if cpu else "llvm"
        tvm.target.Target(target)
        tvm.transform.PassContext(**settings["context"])
    return {"target": target, **settings["context"], "instruments": list(instruments)}


def build(module: Any, settings: dict[str, Any], instruments: Sequence[Any] = ()) -> Any:
    """Return a virtual machine or a library, ready to run the module's functions."""
    compiled = compile_module(module, settings, instruments)
    return compiled if has_only_kernels(module) else relax.VirtualMachine(compiled, tvm.cpu())


def compile_module(module: Any, settings: dict[str, Any], instruments: Sequence[Any] = ()) -> Any:
    require_known(settings)
    kernels = bare_kernels(module)
    if unnamed := [name for name, has_symbol in (kernels or {}).items() if not has_symbol]:
        module = stock.with_symbols(module, unnamed)
    builder = relax.build if kernels is None else tvm.build
    configuration = _configuration(settings, instruments)
    return stock.compile_module(module, builder, pipelines=settings["pipelines"], **configuration)


def transform(
    module: Any, settings: dict[str, Any], passes: Sequence[str], instruments: Sequence[Any] = ()
) -> Any:
    with reading_options():
        steps = [operator.attrgetter(name)(tvm)() for name in passes]
    return stock.apply_passes(module, steps, **_configuration(settings, instruments))


def find_pass(name: str) -> str:
    """Return where under `tvm` a pass is, given its name alone or as a trace spells it."""
    prefix, _, last = name.rpartition(".")
    packages = [p for p in _PASS_PACKAGES if p in prefix.split(".") or not prefix]
    with reading_options():
        for package in packages:
            if hasattr(getattr(getattr(tvm, package, None), "transform", None), last):
                return f"{package}.transform.{last}"
        raise LookupError(f"there is no pass {name!r}")
