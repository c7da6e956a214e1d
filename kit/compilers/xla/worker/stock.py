"""Drive any jaxlib. The worker calls these functions, and scripts and tests get their source."""

import functools
import os
import time
from collections.abc import Callable
from typing import Any

import numpy as np
from jaxlib import xla_client as xla

try:
    import jax

    jax.config.update("jax_enable_x64", True)
except ModuleNotFoundError:  # jaxlib 0.4.13 runs without it
    jax = None


@functools.cache
def cpu_client() -> Any:
    return jax.devices("cpu")[0].client if jax else xla.make_cpu_client()


def load_lapack() -> None:
    """Do what JAX does as it lowers a call to LAPACK, which is otherwise to a null pointer."""
    from jaxlib.cpu import _lapack

    _lapack.initialize()


def compile_program(source: str | bytes, **overrides: bool) -> Any:
    client, options = cpu_client(), xla.CompileOptions()
    if overrides:
        options.env_option_overrides = list(overrides.items())
    if hasattr(client, "compile_and_load"):
        return client.compile_and_load(source, xla.DeviceList((client.devices()[0],)), options)
    return client.compile(source, options)


def on_device(inputs: list[Any]) -> list[Any]:
    """Return copies, since a program may be allowed to overwrite its inputs."""
    put = jax.device_put if jax else cpu_client().buffer_from_pyval
    return [put(array.copy(), cpu_client().devices()[0]) for array in inputs]


def execute(executable: Any, arguments: list[Any]) -> list[Any]:
    results = executable.execute_sharded(arguments).disassemble_into_single_device_arrays()
    return [shards[0].block_until_ready() for shards in results]


def run(executable: Any, inputs: list[Any]) -> list[Any]:
    return [np.array(result) for result in execute(executable, on_device(inputs))]


def use_one_core() -> None:
    """Keep to one core. A client sizes its thread pools by the cores that it may use."""
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})


def cpu_seconds(work: Callable[..., object], *arguments: Any) -> float:
    started = time.process_time()
    work(*arguments)
    return time.process_time() - started


def run_time(executable: Any, inputs: list[Any], repetitions: int, seconds: float) -> float:
    """Return the time of one call, in the best of several repetitions that each last so long."""
    execute(executable, on_device(inputs))
    means = []
    for _ in range(repetitions):
        spent, calls = 0.0, 0
        while spent < seconds:
            spent += cpu_seconds(execute, executable, on_device(inputs))
            calls += 1
        means.append(spent / calls)
    return min(means)


def serialised_size(executable: Any) -> int:
    return len(cpu_client().serialize_executable(executable))


def buffer_bytes(executable: Any) -> int:
    stats = executable.get_compiled_memory_stats()
    held = stats.argument_size_in_bytes + stats.output_size_in_bytes + stats.temp_size_in_bytes
    return int(held - stats.alias_size_in_bytes)
