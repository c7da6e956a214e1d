"""A worker's script, which runs a JAX function that its own user pickled."""

import os
import pickle
import sys
from typing import Any

import jax


def run(call: bytes, settings: dict[str, Any], path: list[str], folder: str) -> Any:
    os.chdir(folder)
    sys.path[:] = path
    for name, value in settings.items():
        jax.config.update(name, value)
    return pickle.loads(call)()
