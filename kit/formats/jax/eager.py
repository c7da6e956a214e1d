"""Run the eager reference in another process, since XLA may abort the one that runs it."""

import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from kit.core.errors import Failure
from kit.core.options import Options
from kit.core.values.arrays import Array, Arrays
from kit.execution.environments import kits_environment
from kit.execution.job import RUNTIME, Job
from kit.execution.workers import Worker

# Those that change what a function computes. A context manager may have set them.
_SETTINGS = (
    *("jax_enable_x64", "jax_default_matmul_precision", "jax_default_prng_impl"),
    *("jax_threefry_partitionable", "jax_numpy_dtype_promotion", "jax_numpy_rank_promotion"),
    *("jax_random_seed_offset", "jax_platforms"),
)


def eager_outputs(jax: Any, call: Callable[[], list[Array]]) -> Arrays | str:
    """Return what `call` returns, or why it did not."""
    try:
        import cloudpickle  # type: ignore[import-untyped]

        pickled = cloudpickle.dumps(call)
    except Exception as error:
        return f"the function cannot be sent to another process ({error})"
    settings = {name: jax.config.values[name] for name in _SETTINGS if name in jax.config.values}
    worker = Worker(kits_environment("eager JAX"), Path(__file__).with_name("worker.py"))
    request = {"call": pickled, "settings": settings, "path": sys.path, "folder": os.getcwd()}
    with Job(Options()) as job:
        try:
            return tuple(worker.call(job, "run", stage=RUNTIME, **request))
        except Failure as failure:
            return str(failure)
