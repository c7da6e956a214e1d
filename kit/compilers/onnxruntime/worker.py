"""Make and run sessions. This runs in one build's own Python, where the kit is not installed."""

import ctypes
import mmap
import os
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime as ort

INFO, ERROR = 1, 3
REPEAT_SECONDS = 1  # a run that takes longer is repeated by another request, with its own limit
Settings = dict[str, Any]


class Refusal(Exception):
    def __init__(self, reason: str, message: str) -> None:
        super().__init__(message)
        self.reason = reason


def build(model: str, settings: Settings) -> None:
    _session(model, settings)


def spell(settings: Settings) -> dict[str, Any]:
    """How Python spells each attribute's value, and the entries that this build does not read."""
    attributes = {name: _value(name, text) for name, text in settings["attributes"].items()}
    spelled = {
        name: repr(value) if isinstance(value, int | str) else f"ort.{value}"
        for name, value in attributes.items()
    }
    return {"attributes": spelled, "unread": [k for k in settings["entries"] if not _reads(k)]}


def optimise(model: str, settings: Settings, saved: str, log: bool) -> None:
    options = _options(settings)
    options.optimized_model_filepath = saved
    options.log_severity_level = INFO if log else ERROR
    _session(model, settings, options)


def run(
    model: str, settings: Settings, inputs: list[Any], raw: dict[str, Any], times: int
) -> list[list[Any]]:
    """The outputs of each run in one session. That has threads, so cannot be kept for a fork."""
    session = _session(model, settings)
    started, results = time.monotonic(), list[list[Any]]()
    while len(results) < times and (not results or time.monotonic() - started < REPEAT_SECONDS):
        results.append(_run(session, inputs, raw))
    return results


def measure(folder: str, script: str) -> float:
    os.chdir(folder)
    names: dict[str, Any] = {}
    exec(script, names)
    return float(names["figure"])


def run_test(script: str) -> str | None:
    """The message of an assertion that fails."""
    try:
        exec(script, {"__name__": "__main__"})
    except AssertionError as error:
        return " ".join(str(error).split()) or "an assertion fails"
    return None


def _options(settings: Settings) -> Any:
    options = ort.SessionOptions()
    options.log_severity_level = ERROR
    for name, text in settings["attributes"].items():
        value = _value(name, text)
        try:
            setattr(options, name, value)
        except (AttributeError, TypeError, RuntimeError):
            raise Refusal("unknown-option", f"SessionOptions.{name} cannot be {text!r}") from None
    for key, text in settings["entries"].items():
        options.add_session_config_entry(key, text)
    return options


def _session(model: str, settings: Settings, options: Any = None) -> Any:
    return ort.InferenceSession(
        model,
        options or _options(settings),
        providers=["CPUExecutionProvider"],
        disabled_optimizers=set(settings["disabled"]),
    )


def _value(name: str, text: str) -> Any:
    """The text as a value of that attribute's own type."""
    if not isinstance(getattr(ort.SessionOptions, name, None), property):
        known = [
            key for key, each in vars(ort.SessionOptions).items() if isinstance(each, property)
        ]
        raise Refusal(
            "unknown-option",
            f"this release has no session option {name}; it has disabled_optimizers, "
            f"{', '.join(known)}, and configuration entries, whose names have a dot",
        )
    kind = type(getattr(ort.SessionOptions(), name))
    try:
        if kind is bool:
            return {"1": True, "true": True, "0": False, "false": False}[text.lower()]
        return kind.__members__[text] if hasattr(kind, "__members__") else kind(text)
    except (KeyError, ValueError):
        choices = ", ".join(getattr(kind, "__members__", ())) or f"a value of type {kind.__name__}"
        raise Refusal("unknown-option", f"{name} takes {choices}, not {text!r}") from None


def _reads(key: str) -> bool:
    """Whether this release reads the configuration key.

    Any key is accepted in silence, but one that is read is in the library's text.
    """
    library = Path(str(sys.modules["onnxruntime.capi.onnxruntime_pybind11_state"].__file__))
    with library.open("rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as data:
        return data.find(key.encode() + b"\0") >= 0


def _run(session: Any, inputs: list[Any], raw: dict[str, Any]) -> list[Any]:
    """Run the session, and return its outputs.

    `raw` has ONNX's type code for each input, and the bytes per output, that numpy lacks.
    """
    feed = {each.name: array for each, array in zip(session.get_inputs(), inputs, strict=True)}
    if not raw:
        return _tensors(session.run(None, feed))
    if raw["inputs"] and not hasattr(ort.OrtValue, "ortvalue_from_numpy_with_onnx_type"):
        raise Refusal("unsupported", "this release cannot be given a type that numpy lacks")
    values = {
        name: ort.OrtValue.ortvalue_from_numpy_with_onnx_type(array, raw["inputs"][name])
        if name in raw["inputs"]
        else ort.OrtValue.ortvalue_from_numpy(array)
        for name, array in feed.items()
    }
    outputs = []
    for value, size in zip(session.run_with_ort_values(None, values), raw["outputs"], strict=True):
        if size:
            data = ctypes.string_at(value.data_ptr(), size * int(np.prod(value.shape())))
            outputs.append(np.frombuffer(data, f"u{size}").reshape(value.shape()))
        else:
            outputs.append(value.numpy().copy())
    return outputs


def _tensors(value: Any) -> list[Any]:
    """A sequence stands for its tensors, and an absent optional for none."""
    if isinstance(value, list):
        return [tensor for item in value for tensor in _tensors(item)]
    if isinstance(value, dict) or (value is not None and value.dtype.hasobject):
        raise Refusal("unsupported", "an output holds a map or strings")
    return [] if value is None else [value]
