"""Call a built function on numpy arrays."""

from collections.abc import Iterator
from typing import Any

import ml_dtypes  # noqa: F401  (teaches numpy the names of the narrow floats)
import numpy as np
import tvm


def call(machine: Any, function: str, inputs: list[Any]) -> list[Any]:
    tensor = getattr(tvm.runtime, "tensor", None) or tvm.nd.array
    return list(_arrays(machine[function](*map(tensor, inputs))))


def _arrays(value: Any) -> Iterator[Any]:
    if hasattr(value, "numpy"):
        yield value.numpy()
    elif type(value).__name__.startswith("Shape"):
        yield np.array(list(value), np.int64)
    elif isinstance(value, int | float):
        yield np.array(value)
    elif value is not None:
        for field in value:
            yield from _arrays(field)
