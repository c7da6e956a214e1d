"""Drive ONNX Runtime. The worker calls these functions, and scripts and tests get their source."""

import ctypes
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime as ort

Feed = dict[str, Any]


def new_session(
    model: str | bytes,
    disabled: Iterable[str] = (),
    entries: Iterable[tuple[str, str]] = (),
    **attributes: Any,
) -> Any:
    options, providers = ort.SessionOptions(), ["CPUExecutionProvider"]
    for name, value in attributes.items():
        setattr(options, name, value)
    for key, value in entries:
        options.add_session_config_entry(key, value)
    return ort.InferenceSession(model, options, providers, disabled_optimizers=set(disabled))


def by_name(session: Any, inputs: list[Any]) -> Feed:
    return {each.name: array for each, array in zip(session.get_inputs(), inputs, strict=True)}


def run(session: Any, feed: Feed) -> list[Any]:
    """Return the outputs. A sequence stands for its tensors, and an absent optional for none."""
    results = [each for each in session.run(None, feed) if each is not None]
    return [x for each in results for x in (each if isinstance(each, list) else [each])]


def as_ort_values(feed: Feed, onnx_types: dict[str, int]) -> Feed:
    """Wrap the inputs. Those in `onnx_types` hold the bits of a type that numpy lacks."""
    values = {}
    for name, array in feed.items():
        if name in onnx_types:
            bits = array.view(f"u{array.itemsize}")
            values[name] = ort.OrtValue.ortvalue_from_numpy_with_onnx_type(bits, onnx_types[name])
        else:
            values[name] = ort.OrtValue.ortvalue_from_numpy(array)
    return values


def run_raw(session: Any, feed: Feed, sizes: list[int]) -> list[Any]:
    """Return the outputs. `sizes` has the bytes of an element if numpy lacks its type, else 0."""
    arrays = []
    for value, size in zip(session.run_with_ort_values(None, feed), sizes, strict=True):
        if size:
            data = ctypes.string_at(value.data_ptr(), size * int(np.prod(value.shape())))
            arrays.append(np.frombuffer(data, f"V{size}").reshape(value.shape()))
        else:
            arrays.append(value.numpy().copy())
    return arrays


def cpu_seconds(work: Callable[[], object], repetitions: int, seconds: float) -> float:
    """Return the time of one call, in the best of several repetitions that each last so long."""
    work()
    means = []
    for _ in range(repetitions):
        start, calls = time.process_time(), 0
        while (spent := time.process_time() - start) < seconds:
            work()
            calls += 1
        means.append(spent / calls)
    return min(means)


def added_memory(work: Callable[[], object]) -> int:
    """Return how far a second call raises the peak of this process's resident memory."""
    libc = ctypes.CDLL(None)
    libc.mallopt(-3, 65536)  # M_MMAP_THRESHOLD, or malloc would keep what the warm-up used
    work()
    libc.malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")
    before = peak_bytes()
    _outputs = work()
    return peak_bytes() - before


def peak_bytes() -> int:
    return 1024 * int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])
