"""Evaluate an ONNX model in several legal ways, with code that the judge does not share.

Each variant is onnx.reference with every node's `run` wrapped.
"""

import contextlib
import warnings
from collections.abc import Callable
from typing import Any

import ml_dtypes
import numpy as np
import onnx
import onnxruntime
from onnx.reference import ReferenceEvaluator

from kit.core.values.arrays import Array, Arrays, describe
from kit.formats.onnx.randomness import random_outputs
from kit.formats.onnx.source import graph_inputs

LANES = 8
FLOATS = ("float64", "float32", "float16", "bfloat16")
Run = Callable[..., Any]
Wrap = Callable[[Any, Run], Run]


def is_float(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.dtype.name in FLOATS


def forwards(terms: Array) -> Array:
    return np.cumsum(terms, -1, terms.dtype)[..., -1]


def backwards(terms: Array) -> Array:
    return forwards(terms[..., ::-1])


def in_lanes(terms: Array) -> Array:
    padded = np.zeros((*terms.shape[:-1], -(-terms.shape[-1] // LANES) * LANES), terms.dtype)
    padded[..., : terms.shape[-1]] = terms
    return forwards(forwards(np.swapaxes(padded.reshape(*terms.shape[:-1], -1, LANES), -1, -2)))


def summing(total: Callable[[Array], Array]) -> Wrap:
    """Matrix products, sums, means and softmax, with the terms added in another order."""

    def wrap(node: Any, run: Run) -> Run:
        def reordered(*inputs: Any, **more: Any) -> Any:
            plain = run(*inputs, **more)
            x, kind = inputs[0] if inputs else None, node.op_type
            if not is_float(x) or not x.size or not plain[0].size:
                return plain
            if kind == "MatMul" and min(x.ndim, inputs[1].ndim) > 1:
                columns = np.swapaxes(inputs[1], -1, -2)
                rows = [total(x[..., [row], :] * columns) for row in range(x.shape[-2])]
                return (np.stack(rows, -2),)
            if kind in ("ReduceSum", "ReduceMean") and plain[0].size < x.size:
                given = inputs[1] if len(inputs) > 1 else getattr(node, "axes", None)
                axes = list(range(x.ndim)) if given is None or not len(given) else list(given)
                moved = np.moveaxis(x, axes, range(-len(axes), 0))
                terms = moved.reshape(*plain[0].shape, -1)
                divisor = terms.shape[-1] if kind == "ReduceMean" else 1
                return (np.asarray(total(terms).astype(float) / divisor).astype(x.dtype),)
            if kind == "Softmax" and node.axis in (-1, x.ndim - 1):
                powers = np.exp(x - x.max(-1, keepdims=True))
                return (powers / total(powers)[..., np.newaxis],)
            return plain

        return reordered

    return wrap


def fused_multiply_add(node: Any, run: Run) -> Run:
    """A product is not rounded before it is added: within a matrix product, and after a Mul."""

    def fused(*inputs: Any, **more: Any) -> Any:
        plain = run(*inputs, **more)
        if not all(map(is_float, inputs)) or not inputs or not plain[0].size:
            return plain
        dtype = inputs[0].dtype
        if node.op_type == "Mul":
            _unrounded[id(plain[0])] = plain[0], inputs[0].astype(float) * inputs[1].astype(float)
        elif node.op_type in ("Add", "Sub"):
            a, b = (_unrounded.get(id(x), (x, x.astype(float)))[1] for x in inputs)
            return (np.asarray(a + b if node.op_type == "Add" else a - b).astype(dtype),)
        elif node.op_type == "MatMul" and min(x.ndim for x in inputs) > 1:
            left, right = (x.astype(float) for x in inputs)
            total = np.zeros(plain[0].shape, dtype)
            for k in range(left.shape[-1]):
                total = (total + left[..., :, [k]] * right[..., [k], :]).astype(dtype)
            return (total,)
        return plain

    return fused


_unrounded: dict[int, tuple[Array, Array]] = {}


def flushed_denormals(node: Any, run: Run) -> Run:
    """As a CPU's FTZ and DAZ modes do, which leave f16 alone."""

    def flush(x: Any) -> Any:
        if not is_float(x) or x.dtype == np.float16:
            return x
        return np.where(np.abs(x) < ml_dtypes.finfo(x.dtype).tiny, np.zeros((), x.dtype), x)

    return lambda *inputs, **more: tuple(map(flush, run(*map(flush, inputs), **more)))


def wider_intermediates(node: Any, run: Run) -> Run:
    def widened(*inputs: Any, **more: Any) -> Any:
        if node.op_type in ("BitCast", "CastLike") or node.op_type.startswith("Quantize"):
            return run(*inputs, **more)  # their inputs' types are part of what they mean
        return run(*(x.astype(float) if is_float(x) else x for x in inputs), **more)

    return widened


VARIANTS: dict[str, Wrap] = {
    "summed forwards": summing(forwards),
    "summed backwards": summing(backwards),
    "summed in lanes": summing(in_lanes),
    "fused multiply-add": fused_multiply_add,
    "flushed denormals": flushed_denormals,
    "wider intermediates": wider_intermediates,
}


def evaluate_variants(
    source: bytes, inputs: Arrays, with_onnxruntime: bool
) -> tuple[Arrays, dict[str, Arrays]] | None:
    """The reference's outputs and each variant's; None if the model has no tensors to compare.

    With `with_onnxruntime`, that is the reference, and its optimiser is one more variant.
    """
    model = onnx.load_model_from_string(source)
    feed = dict(zip((value.name for value in graph_inputs(model.graph)), inputs, strict=True))
    if random_outputs(model, inputs):
        return None
    results: dict[str, Any] = {}
    if with_onnxruntime:
        levels = onnxruntime.GraphOptimizationLevel
        results["onnxruntime"] = _onnxruntime(source, feed, levels.ORT_DISABLE_ALL)
        with contextlib.suppress(Exception):
            results["onnxruntime, optimised"] = _onnxruntime(source, feed, levels.ORT_ENABLE_ALL)
    for name, wrap in {"onnx.reference": lambda node, run: run, **VARIANTS}.items():
        with contextlib.suppress(Exception), warnings.catch_warnings(action="ignore"):
            evaluator = ReferenceEvaluator(model)
            for node in evaluator.rt_nodes_:
                node.run = wrap(node, node.run)
            results[name] = evaluator.run(None, feed)
        _unrounded.clear()
    if not {"onnxruntime", "onnx.reference"} & results.keys():
        return None
    expected = results.pop(next(iter(results)))
    if not all(isinstance(x, np.ndarray) and x.dtype.kind not in "OUS" for x in expected):
        return None
    variants = {
        name: tuple(np.asarray(x).astype(want.dtype) for x, want in zip(xs, expected, strict=True))
        for name, xs in results.items()
    }
    types = list(map(describe, expected))
    return tuple(expected), {k: v for k, v in variants.items() if list(map(describe, v)) == types}


def _onnxruntime(source: bytes, feed: dict[str, Array], level: Any) -> Any:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level, options.log_severity_level = level, 4
    return onnxruntime.InferenceSession(source, options).run(None, feed)
