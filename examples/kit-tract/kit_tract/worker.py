"""This runs in one release's own environment, where the kit is not installed."""

import json
from typing import Any

import tract


def passes() -> list[str]:
    """From 0.23, tract's Python package no longer runs them one by one."""
    return [name for name in ("declutter", "optimize") if hasattr(tract.Model, name)]


def _model(path: str, skipped: list[str]) -> Any:
    if not passes():
        return tract.onnx().load(path).into_model()
    model = tract.onnx().model_for_path(path).into_typed()
    for name in passes():
        if name not in skipped:
            getattr(model, name)()
    return model


def check_compiles(path: str, skipped: list[str]) -> None:
    _model(path, skipped).into_runnable()


def run(path: str, skipped: list[str], inputs: list[Any]) -> list[Any]:
    outputs = _model(path, skipped).into_runnable().run(inputs)
    return [output.to_numpy().copy() for output in outputs]


def listing(path: str, skipped: list[str]) -> str:
    profile = _model(path, skipped).profile_json
    nodes = json.loads(profile(*[None] * (profile.__code__.co_argcount - 1)))["nodes"]
    return "\n".join(f"{node['node_name']} = {node['op_name']}" for node in nodes)
