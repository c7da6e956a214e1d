"""This runs in one release's own environment, where the kit is not installed."""

from typing import Any

import tract


def _compile(path: str) -> Any:
    reader = tract.onnx()
    if hasattr(reader, "load"):  # from 0.23
        return reader.load(path).into_model().into_runnable()
    return reader.model_for_path(path).into_optimized().into_runnable()


def check_compiles(path: str) -> None:
    _compile(path)


def run(path: str, inputs: list[Any]) -> list[Any]:
    return [output.to_numpy().copy() for output in _compile(path).run(inputs)]
