"""A worker's script, which runs in a jaxlib's own Python. It cannot import the kit.

XLA's threads do not survive a fork, so each request makes a client and compiles for itself. The
flags are read from the environment once, when the first client is made.
"""

import contextlib
import importlib
import os
import re
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

os.environ.pop("XLA_FLAGS", None)  # the outcome must depend on the request alone
os.environ.update(JAX_PLATFORMS="cpu", JAX_ENABLE_X64="1")
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "1")  # or each outcome's log lists the devices

xla: Any = importlib.import_module("jaxlib.xla_client")
jax: Any = None
with contextlib.suppress(ModuleNotFoundError):  # the oldest release runs without it
    jax = importlib.import_module("jax")
_FAST_MIN_MAX = "xla_cpu_enable_fast_min_max"
_LAST_WITHOUT_JAX = (0, 4, 13)
if not jax and importlib.import_module("jaxlib.version").__version_info__ > _LAST_WITHOUT_JAX:
    raise ImportError("jaxlib needs jax of the same release beside it; install that too")


class _Program:
    def __init__(self, path: str, flags: str) -> None:
        os.environ["XLA_FLAGS"] = flags
        self._source = Path(path).read_bytes()
        self.client = jax.devices("cpu")[0].client if jax else xla.make_cpu_client()
        self._device = self.client.devices()[0]
        if b"lapack_" in self._source or b"blas_" in self._source:
            # JAX does this as it lowers such a call. Without it, the call is to a null pointer.
            importlib.import_module("jaxlib.cpu._lapack").initialize()

    def compile(self) -> Any:
        options = xla.CompileOptions()
        # That call turns this one off, whatever XLA_FLAGS says.
        asked = re.findall(rf"--{_FAST_MIN_MAX}\b=?(\S*)", os.environ["XLA_FLAGS"])
        if asked and asked[-1].lower() not in ("false", "0"):
            options.env_option_overrides = [(_FAST_MIN_MAX, True)]
        if hasattr(self.client, "compile_and_load"):
            devices = xla.DeviceList((self._device,))
            return self.client.compile_and_load(self._source, devices, options)
        return self.client.compile(self._source, options)

    def place(self, inputs: list[Any]) -> list[Any]:
        """Copies, since a program may be allowed to overwrite its inputs."""
        put = jax.device_put if jax else self.client.buffer_from_pyval
        return [put(each.copy(), self._device) for each in inputs]


def _execute(executable: Any, arguments: list[Any]) -> list[Any]:
    shards = executable.execute_sharded(arguments).disassemble_into_single_device_arrays()
    return [each[0].block_until_ready() for each in shards]


def has_jax() -> bool:
    return bool(jax)


def compile_only(path: str, flags: str) -> None:
    _Program(path, flags).compile()


def run(path: str, flags: str, inputs: list[Any], times: int) -> list[list[Any]]:
    """The outputs of each of several runs."""
    program = _Program(path, flags)
    executable = program.compile()
    return [list(map(np.array, _execute(executable, program.place(inputs)))) for _ in range(times)]


def run_test(script: str) -> str:
    """The assertion that a regression test fails; empty if it passes."""
    try:
        exec(script, {"__name__": "__main__"})
    except AssertionError as error:
        return " ".join(str(error).split()) or "an assertion failed"
    return ""


def time_running(
    path: str, flags: str, inputs: list[Any], repetitions: int, seconds: float
) -> float:
    program = _on_one_core(path, flags)
    executable = program.compile()
    _execute(executable, program.place(inputs))

    def repetition() -> float:
        spent, calls = 0.0, 0
        while spent < seconds:
            arguments = program.place(inputs)
            spent += _cpu_seconds(lambda: _execute(executable, arguments))  # noqa: B023
            calls += 1
        return spent / calls

    return min(repetition() for _ in range(repetitions))


def time_compiling(path: str, flags: str) -> float:
    program = _on_one_core(path, flags)
    program.compile()  # the first also sets up LLVM
    return _cpu_seconds(program.compile)


def serialised_size(path: str, flags: str) -> int:
    program = _Program(path, flags)
    return len(program.client.serialize_executable(program.compile()))


def buffer_bytes(path: str, flags: str) -> int:
    stats = _Program(path, flags).compile().get_compiled_memory_stats()
    held = stats.argument_size_in_bytes + stats.output_size_in_bytes + stats.temp_size_in_bytes
    return int(held - stats.alias_size_in_bytes)


def _on_one_core(path: str, flags: str) -> _Program:
    """XLA sizes its thread pools by the cores that the process may use."""
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    return _Program(path, flags)


def _cpu_seconds(work: Callable[[], Any]) -> float:
    started = time.process_time()
    work()
    return time.process_time() - started
