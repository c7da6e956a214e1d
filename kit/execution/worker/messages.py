"""Requests and replies: JSON, with arrays and bytes in files beside it."""

import json
import os
from itertools import count
from pathlib import Path
from typing import Any


def write(path: Path, message: Any) -> None:
    numbers = count()

    def encode(value: Any) -> Any:
        if isinstance(value, os.PathLike):
            return os.fspath(value)
        file = path.with_suffix(f".{next(numbers)}")
        if isinstance(value, bytes):
            file.write_bytes(value)
            return {"$bytes": file.name}
        if hasattr(value, "dtype") and not value.dtype.hasobject:
            file.write_bytes(value.tobytes())
            return {"$array": file.name, "dtype": value.dtype.name, "shape": value.shape}
        raise TypeError(f"a {type(value).__name__} cannot be passed between processes")

    path.write_text(json.dumps(message, default=encode))


def read(path: Path) -> Any:
    def decode(value: dict[str, Any]) -> Any:
        if "$bytes" in value:
            return path.with_name(value["$bytes"]).read_bytes()
        if "$array" in value:
            return _read_array(path.with_name(value["$array"]), value["dtype"], value["shape"])
        return value

    return json.loads(path.read_text(), object_hook=decode)


def _read_array(file: Path, dtype: str, shape: list[int]) -> Any:
    import numpy

    if not hasattr(numpy, dtype) and dtype != "bool":
        import ml_dtypes  # noqa: F401  (it teaches numpy the names of the narrow floats)
    return numpy.fromfile(file, dtype).reshape(shape)
