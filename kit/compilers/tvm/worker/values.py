"""Call a built function on arrays in files."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import ml_dtypes  # noqa: F401  (teaches numpy the names of the narrow floats)
import numpy as np
import tvm


def call(machine: Any, function: str, inputs: list[list[str]], folder: str) -> list[list[str]]:
    """Each array, in and out, is a file of raw elements and the name of their type."""
    tensor = getattr(tvm.runtime, "tensor", None) or tvm.nd.array
    result = machine[function](*(tensor(np.load(path).view(dtype)) for path, dtype in inputs))
    outputs = []
    for index, array in enumerate(_arrays(result)):
        path = Path(folder, f"output_{index}.npy")
        np.save(path, array.view(f"V{array.itemsize}"))
        outputs.append([str(path), array.dtype.name])
    return outputs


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
