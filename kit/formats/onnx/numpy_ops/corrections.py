"""Ops that onnx.reference gets wrong at every opset, for some attributes or inputs."""

from typing import Any

import ml_dtypes
import numpy as np
from onnx.reference.op_run import OpRun
from onnx.reference.ops import op_gru, op_lstm, op_rnn

from kit.core.values.arrays import Array, is_inexact

_USUAL_ACTIVATIONS = {"LSTM": ["Sigmoid", "Tanh", "Tanh"], "GRU": ["Sigmoid", "Tanh"]}


class Clip(OpRun):
    """Its own lets an infinity through, though a bound defaults to the largest finite number."""

    op_schema = None

    def _run(self, x: Array, low: Any = None, high: Any = None, **given: Any) -> Any:
        limits: Any = (ml_dtypes.finfo if is_inexact(x.dtype) else ml_dtypes.iinfo)(x.dtype)
        low = given.get("min", limits.min) if low is None else low.reshape(())
        high = given.get("max", limits.max) if high is None else high.reshape(())
        return (np.minimum(np.maximum(x, low), high).astype(x.dtype),)


class Slice(OpRun):
    """Corrects the reference's Slice.

    Going backwards from before the start, its own gives nothing, and ONNX the first element.
    """

    op_schema = None

    def _run(self, x: Array, starts: Any, ends: Any, axes: Any = None, steps: Any = None) -> Any:
        axes = range(len(starts)) if axes is None else axes
        steps = [1] * len(starts) if steps is None else steps
        index = [slice(None)] * x.ndim
        for axis, start, end, step in zip(axes, starts, ends, steps, strict=True):
            index[axis] = slice(max(int(start), -x.shape[axis]), int(end), int(step))
        return (x[tuple(index)],)


class Loop(OpRun):
    """Its own never starts without a condition, and joins scan outputs instead of stacking them."""

    def need_context(self) -> bool:
        return True

    def _run(self, limit: Any, condition: Any = None, *carried: Any, **given: Any) -> Any:
        body: Any = given["body"]
        is_conditional, rows = condition is not None, list[list[Any]]()
        condition = condition if is_conditional else np.array(True)
        while (limit is None or len(rows) < limit) and condition:
            values = np.array(len(rows), np.int64), condition, *carried
            feed = {**given["context"], **dict(zip(body.input_names, values, strict=True))}
            condition, *results = body.run(None, feed, attributes=given["attributes"])
            carried = tuple(results[: len(carried)])
            rows.append(results[len(carried) :])
        if not is_conditional and not condition:
            raise NotImplementedError("runtimes differ on whether a body can end a counted loop")
        if not rows and len(self.output) > len(carried):
            raise NotImplementedError("a loop that never ran has scan outputs of no known shape")
        return (*carried, *map(np.stack, zip(*rows, strict=True)))


def _refusing_what_it_ignores(name: str, recurrent: type[OpRun]) -> type[OpRun]:
    def run(self: OpRun, x: Array, *inputs: Any, **given: Any) -> Any:
        lengths = inputs[3] if len(inputs) > 3 else None
        if lengths is not None and (lengths != x.shape[given.get("layout") or 0]).any():
            raise NotImplementedError(f"it ignores the sequence lengths of {name}")
        usual, chosen = _USUAL_ACTIVATIONS.get(name), given.get("activations")
        activations = ["activations"] if usual and chosen not in (usual, 2 * usual) else []
        for ignored in ("clip", "input_forget", *activations):
            if given.get(ignored) or (ignored == "clip" and given.get(ignored) is not None):
                raise NotImplementedError(f"it ignores the attribute {ignored} of {name}")
        return recurrent._run(self, x, *inputs, **given)  # noqa: SLF001  (its base class)

    return type(name, (recurrent,), {"_run": run})


OPS: tuple[type[OpRun], ...] = (
    Clip,
    Slice,
    Loop,
    _refusing_what_it_ignores("LSTM", op_lstm.LSTM),
    _refusing_what_it_ignores("GRU", op_gru.GRU),
    _refusing_what_it_ignores("RNN", op_rnn.RNN_14),
)
