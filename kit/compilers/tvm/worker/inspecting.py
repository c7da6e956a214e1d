"""What editing a script, or writing a test from it, has to know of it."""

import inspect
import sys
import traceback
from collections.abc import Sequence
from typing import Any

import tvm

from . import modules, resuming, script_passes
from .refusals import Refusal


def print_input(source: dict[str, Any]) -> tuple[str, list[str], dict[str, Any] | None]:
    """The module before any pass, its public functions, and the fields of `FirstPass`."""
    found: list[tuple[Any, dict[str, Any] | None]] = []

    def watcher(call: int, module: Any) -> tuple[Any, Sequence[Any]]:
        frame = next(f for f, _ in traceback.walk_stack(None) if f.f_locals is _variables())
        span = inspect.getframeinfo(frame).positions
        assert span
        variables = [name for name, value in _variables().items() if value is module]
        end = [span.end_lineno, span.end_col_offset]
        found.append((module, {"line": span.lineno, "end": end, "variables": variables}))
        raise resuming.Stop

    with script_passes.watched(watcher), resuming.stopping(lambda: bool(found)):
        found.append((modules.load(source), None))
    module, first_pass = found[0]
    return str(module.script(show_meta=True)), list(modules.public_functions(module)), first_pass


def name_module(source: dict[str, Any]) -> str:
    """An expression for the module, to follow the script."""
    modules.load(source)
    if names := [name for name, value in _variables().items() if isinstance(value, tvm.IRModule)]:
        return names[-1]
    functions = (n for n, value in _variables().items() if isinstance(value, tvm.ir.BaseFunc))
    return "tvm.IRModule({" + ", ".join(f'"{name}": {name}' for name in functions) + "})"


def run_test(source: dict[str, Any]) -> str | None:
    """Run a file's tests, and return the message of an assertion that fails."""
    try:
        variables = modules.run_file(source["path"], {})
        for name in [name for name in variables if name.startswith("test_")]:
            variables[name]()
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        files = [frame.filename for frame in frames]
        is_round_trip = any("script.from_source(" in (frame.line or "") for frame in frames)
        in_parser = any("/script/parser/" in file for file in files) and not is_round_trip
        if not modules.is_compilers_own(error) and (in_parser or isinstance(error, ImportError)):
            raise Refusal("this release cannot parse the test", "unknown-syntax") from error
        is_check = files[-1] == source["path"] or "/numpy/testing/" in files[-1]
        if isinstance(error, AssertionError) and is_check:
            return " ".join(str(error).split()) or "an assertion fails"
        raise
    return None


def _variables() -> dict[str, Any]:
    return vars(sys.modules["model"])
