"""Compile and run programs in a jaxlib's own Python, where the kit is not installed.

XLA's threads do not survive a fork, so each request makes a client and compiles for itself. The
flags are read from the environment once, when the first client is made.
"""

import importlib
import os
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "1")  # or each outcome's log lists the devices

from . import stock

Compilation = dict[str, Any]  # the fields of the class of that name in `scripts.py`
_LAST_WITHOUT_JAX = (0, 4, 13)
_VERSION = importlib.import_module("jaxlib.version").__version_info__
if "jax" not in sys.modules and _VERSION > _LAST_WITHOUT_JAX:
    raise ImportError("jaxlib needs jax of the same release beside it; install that too")


def compile_only(compilation: Compilation) -> None:
    _compiler(**compilation)()


def run(compilation: Compilation, inputs: list[Any], times: int) -> list[list[Any]]:
    """Return the outputs of each of several runs."""
    executable = _compiler(**compilation)()
    return [stock.run(executable, inputs) for _ in range(times)]


def run_time(compilation: Compilation, **arguments: Any) -> float:
    stock.use_one_core()
    return stock.run_time(_compiler(**compilation)(), **arguments)


def compile_time(compilation: Compilation) -> float:
    stock.use_one_core()
    compile_program = _compiler(**compilation)
    compile_program()  # the first also sets up LLVM
    return stock.cpu_seconds(compile_program)


def serialised_size(compilation: Compilation) -> int:
    return stock.serialised_size(_compiler(**compilation)())


def buffer_bytes(compilation: Compilation) -> int:
    return stock.buffer_bytes(_compiler(**compilation)())


def _compiler(
    path: str, flags: str, overrides: dict[str, bool], calls_lapack: bool
) -> Callable[[], Any]:
    os.environ["XLA_FLAGS"] = flags
    if calls_lapack:
        stock.load_lapack()
    return partial(stock.compile_program, Path(path).read_bytes(), **overrides)
