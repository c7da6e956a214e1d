"""The plain Python that does what the worker does, for an outcome's commands."""

import json
from collections.abc import Mapping
from typing import Any

from kit.compilers.onnxruntime.flags import Settings

MODEL = "model.onnx"
_RAW_FEED = [
    "import ctypes",
    "codes = {codes}",
    "wrap = ort.OrtValue",
    "feed = {{",
    '    name: wrap.ortvalue_from_numpy_with_onnx_type(x.view(f"u{{x.itemsize}}"), codes[name])',
    "    if name in codes else wrap.ortvalue_from_numpy(x)",
    "    for name, x in feed.items()",
    "}}",
    "def array(value, size):",
    "    if not size: return value.numpy()",
    "    data = ctypes.string_at(value.data_ptr(), size * int(np.prod(value.shape())))",
    '    return np.frombuffer(data, f"V{{size}}").reshape(value.shape())',
    "run = lambda: [*map(array, session.run_with_ort_values(None, feed), {sizes})]",
]
SAVING = [
    "outputs = [x for y in run() if y is not None for x in (y if type(y) is list else [y])]",
    "for index, value in enumerate(outputs):",
    '    np.save(f"output_{index}.npy", value)',
    "    print(value)",
]


def command(lines: list[str]) -> list[str]:
    return ["python", "-c", "\n".join(lines)]


def configuring(settings: Settings, spelled: Mapping[str, Any] | None) -> list[str]:
    """Return the lines of a script that set the session's options.

    `spelled` is from the worker's `spell`. With no flags, only the level can have been set.
    """
    levels = {k: f"ort.GraphOptimizationLevel.{v}" for k, v in settings["attributes"].items()}
    attributes = spelled["attributes"] if spelled else levels
    entries = settings["entries"].items()
    return [
        "import numpy as np, onnxruntime as ort",
        "options = ort.SessionOptions()",
        *(f"options.{name} = {value}" for name, value in attributes.items()),
        *(f"options.add_session_config_entry({_text(k)}, {_text(v)})" for k, v in entries),
    ]


def session(settings: Settings, model: str = f'"{MODEL}"') -> str:
    """An expression. So is `model`, for a path or for bytes."""
    names = ", ".join(map(_text, settings["disabled"]))
    disabled = f", disabled_optimizers={{{names}}}" if names else ""
    return f'ort.InferenceSession({model}, options, ["CPUExecutionProvider"]{disabled})'


def feeding(raw: Mapping[str, Any]) -> list[str]:
    """Lines that define `run()`."""
    lines = [
        'feed = {x.name: np.load(f"input_{n}.npy") for n, x in enumerate(session.get_inputs())}'
    ]
    if not raw:
        return [*lines, "run = lambda: session.run(None, feed)"]
    codes = "{" + ", ".join(f"{_text(name)}: {code}" for name, code in raw["inputs"].items()) + "}"
    return [*lines, *(line.format(codes=codes, sizes=raw["outputs"]) for line in _RAW_FEED)]


def _text(text: str) -> str:
    """Return a string in double quotes, since the shell's single ones go around the script."""
    return json.dumps(text, ensure_ascii=False)
