"""Run TVM's passes under the settings of a request."""

import contextlib
import operator
from collections.abc import Iterator, Sequence
from typing import Any

import tvm
from tvm import relax

from .kernels import with_symbols
from .modules import has_only_kernels
from .refusals import reading_options

# `tir` was split into `tirx` and `s_tir` in 0.25.
_PASS_PACKAGES = ("relax", "tir", "tirx", "s_tir", "ir")


@contextlib.contextmanager
def configured(settings: dict[str, Any], instruments: Sequence[Any] = ()) -> Iterator[None]:
    with reading_options():
        cpu = settings["cpu"]
        cpu = tvm.target.codegen.llvm_get_system_cpu() if cpu == "host" else cpu
        target = tvm.target.Target({"kind": "llvm", "mcpu": cpu} if cpu else "llvm")
        context = tvm.transform.PassContext(**settings["context"], instruments=list(instruments))
    with target, context:
        yield


def require_known(settings: dict[str, Any]) -> None:
    """Refuse an unknown option, for a request that would otherwise never look at it."""
    with configured(settings), reading_options():
        for name in settings["pipelines"]:
            relax.get_pipeline(name)


def build(module: Any, settings: dict[str, Any], instruments: Sequence[Any] = ()) -> Any:
    """A virtual machine or a library, ready to run the module's functions."""
    compiled = compile_module(module, settings, instruments)
    return compiled if has_only_kernels(module) else relax.VirtualMachine(compiled, tvm.cpu())


def compile_module(module: Any, settings: dict[str, Any], instruments: Sequence[Any] = ()) -> Any:
    with reading_options():
        pipelines = [relax.get_pipeline(name) for name in settings["pipelines"]]
    with configured(settings, instruments):
        for pipeline in pipelines:
            module = pipeline(module)
        if has_only_kernels(module):
            return tvm.build(with_symbols(module), target=tvm.target.Target.current())
        return relax.build(module, tvm.target.Target.current())


def transform(
    module: Any, settings: dict[str, Any], passes: Sequence[str], instruments: Sequence[Any] = ()
) -> Any:
    with reading_options():
        steps = [operator.attrgetter(name)(tvm)() for name in passes]
    with configured(settings, instruments):
        for step in steps:
            module = step(module)
    return module


def find_pass(name: str) -> str:
    """Where under `tvm` a pass is, given its name alone or as a trace spells it."""
    prefix, _, last = name.rpartition(".")
    packages = [p for p in _PASS_PACKAGES if p in prefix.split(".") or not prefix]
    with reading_options():
        for package in packages:
            if hasattr(getattr(getattr(tvm, package, None), "transform", None), last):
                return f"{package}.transform.{last}"
        raise LookupError(f"there is no pass {name!r}")
