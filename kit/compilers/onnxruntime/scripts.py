"""Spell the calls to `worker/stock.py` that an outcome's commands and a regression test make."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from kit.compilers.onnxruntime.flags import Settings
from kit.compilers.python_scripts import keywords, literal

STOCK = Path(__file__).with_name("worker") / "stock.py"
MODEL = "model.onnx"


def session(
    settings: Settings, spelled: Mapping[str, Any] | None, model: str = literal(MODEL), **own: str
) -> str:
    """Return an expression that makes the session. `model` and `own` attributes are expressions.

    `spelled` is from the worker's `spell`, which vouches for the attributes' names. With no flags
    it is None, and only the level can have been set.
    """
    levels = {k: f"ort.GraphOptimizationLevel.{v}" for k, v in settings["attributes"].items()}
    attributes = {**(spelled["attributes"] if spelled else levels), **own}
    lists = keywords({"disabled": settings["disabled"], "entries": [*settings["entries"].items()]})
    return f"new_session({model}{lists}{''.join(f', {k}={v}' for k, v in attributes.items())})"


def running(inputs: Sequence[str], raw: Mapping[str, Any]) -> tuple[str, str]:
    """Return a line that feeds these expressions to `session`, and an expression that runs it."""
    feed = f"by_name(session, [{', '.join(inputs)}])"
    if not raw:
        return f"feed = {feed}", "run(session, feed)"
    wrapping = f"feed = as_ort_values({feed}, {literal(raw['inputs'])})"
    return wrapping, f"run_raw(session, feed, {raw['outputs']})"
