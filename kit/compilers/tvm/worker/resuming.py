"""Compile a program, from its start or from a snapshot in the middle.

A source's `resume` says where: in which `call` of the script (None for the build), after which
passes (`done`), and with which `snapshot` in place of the module, or of its kernels alone.
"""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import tvm
from tvm import relax

from . import compiling, modules, script_passes
from .refusals import Refusal

# From the number of a script's call (None for the build) and its module, to an instrument.
Instrumenter = Callable[[int | None, Any], Any]


class Stop(Exception):
    """Raised by an instrument that has seen what it came for."""


def load(source: dict[str, Any], instrumenter: Instrumenter | None = None) -> Any:
    resume = source.get("resume")
    if source["format"] != "relax" or not (resume or instrumenter):
        return modules.load(source)
    is_pending = bool(resume and resume["call"] is not None)
    snapshot = _snapshot(resume) if resume and is_pending else None

    def watcher(call: int, module: Any) -> tuple[Any, Sequence[Any]]:
        nonlocal is_pending
        instruments = []
        if resume and call == resume["call"]:
            module, instruments, is_pending = snapshot, [_skipping(resume["done"])], False
        return module, [*instruments, *([instrumenter(call, module)] if instrumenter else [])]

    with script_passes.watched(watcher):
        module = modules.load(source)
    if is_pending:
        raise Refusal("on this release the script applies other passes", "unsupported")
    return module


def build(
    source: dict[str, Any],
    module: Any,
    settings: dict[str, Any],
    instrumenter: Instrumenter | None = None,
) -> Any:
    instruments = [instrumenter(None, module)] if instrumenter else []
    resume = source.get("resume")
    if not resume or resume["call"] is not None:
        return compiling.build(module, settings, instruments)
    with _kernels_replaced(_snapshot(resume)) if resume["snapshot"] else contextlib.nullcontext():
        return compiling.build(module, settings, [_skipping(resume["done"]), *instruments])


def replay(source: dict[str, Any], settings: dict[str, Any], name: str) -> str | None:
    """The module after the next pass, if that is the one of this name.

    The pass is the pipeline's own, and so has the arguments that the pipeline gives it.
    """
    resume, results = source["resume"], []
    is_running: list[bool] = []  # for each pass that has begun, whether it is the one
    is_spoiled = False

    class Hooks:
        def run_before_pass(self, module: Any, info: Any) -> None:
            is_running.append(_short(info.name) == _short(name) and not any(is_running))
            self.before = module

        def run_after_pass(self, module: Any, info: Any) -> None:
            nonlocal is_spoiled
            if is_running.pop():
                results.append(None if is_spoiled else str(module.script(show_meta=True)))
                raise Stop
            if not any(is_running) and self.before is not None:
                # This release has a pass here that the other lacks, and it may be the cure.
                is_spoiled |= module.script() != self.before.script()
            self.before = None

    def instrumenter(call: int | None, module: Any) -> Any:
        class Idle:
            pass

        return tvm.instrument.pass_instrument(Hooks if call == resume["call"] else Idle)()

    with stopping(lambda: bool(results)):
        build(source, load(source, instrumenter), settings, instrumenter)
    return results[0] if results else None


@contextlib.contextmanager
def stopping(has_stopped: Callable[[], bool]) -> Iterator[None]:
    """Catch `Stop`, which may have become another exception on its way through TVM's C++."""
    try:
        yield
    except Exception:
        if not has_stopped():
            raise


def _snapshot(resume: dict[str, Any]) -> Any:
    return modules.load({"format": "relax", "path": resume["snapshot"]})


def _skipping(done: Sequence[str]) -> Any:
    left = [_short(name) for name in done]

    class Hooks:
        def should_run(self, module: Any, info: Any) -> bool:
            if _short(info.name) not in left:
                return True
            left.remove(_short(info.name))
            return False

    return tvm.instrument.pass_instrument(Hooks)()


def _short(name: str) -> str:
    """Passes move between packages from release to release."""
    return str(name).rpartition(".")[2]


@contextlib.contextmanager
def _kernels_replaced(kernels: Any) -> Iterator[None]:
    """Swap the kernels at the point where a build sets the Relax functions aside."""
    names = vars(relax.vm_build)
    if not (own := names.get("_filter_tir")):
        raise Refusal("this release cannot take kernels that are partly lowered", "unsupported")
    names["_filter_tir"] = lambda module: kernels
    try:
        yield
    finally:
        names["_filter_tir"] = own
