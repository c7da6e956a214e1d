"""StableHLO's linear algebra: products, convolutions, transforms and solvers."""

import re
from collections.abc import Callable
from typing import Any

import numpy as np

from kit.core.values.arrays import Array
from kit.formats.mlir.interpreter.attributes import constant
from kit.formats.mlir.interpreter.machine import Machine, Op, Rule, require_small
from kit.formats.mlir.interpreter.stablehlo_elementwise import unless_overflowed, widened
from kit.formats.mlir.interpreter.stablehlo_indexing import padded


def _to_sum(value: Array) -> Array:
    """Return the value in a type in which a long sum loses nothing that the result would keep."""
    return value.astype(np.int64) if value.dtype.kind in "iub" else widened(value)


def _summing(product: Callable[[Op, Array, Array], Array]) -> Rule:
    def rule(machine: Machine, op: Op, a: Array, b: Array) -> Array:
        result = product(op, _to_sum(a), _to_sum(b)).astype(op.dtype)
        if op.dtype.kind not in "iu":
            return result
        true = product(op, a.astype(np.float64), b.astype(np.float64))
        return unless_overflowed(machine, result, true)

    return rule


def _dot_general(op: Op, a: Array, b: Array) -> Array:
    def axes(side: str, role: str) -> list[int]:
        return op.integers("dot_dimension_numbers", f"{side}_{role}_dimensions")

    require_small(op.shape)
    left, right = list(range(a.ndim)), list(range(a.ndim, a.ndim + b.ndim))
    for role in ("batching", "contracting"):
        for ours, theirs in zip(axes("lhs", role), axes("rhs", role), strict=True):
            right[theirs] = ours
    free = [axis for axis in (*left, *right) if (axis in left) != (axis in right)]
    kept = [*axes("lhs", "batching"), *free]
    product = np.einsum(a, left, b, right, kept, optimize=True)
    return np.asarray(product)


def _dot(op: Op, a: Array, b: Array) -> Array:
    return np.asarray(np.dot(a, b))


def _convolution(op: Op, image: Array, kernel: Array) -> Array:
    layouts = re.findall(r"\[([^\]]*)\]", op.attributes["dimension_numbers"])
    spatial = [str(axis) for axis in range(image.ndim - 2)]
    of_image, of_kernel, of_result = (
        [layout.replace(" ", "").split(",").index(name) for name in (*names, *spatial)]
        for layout, names in zip(layouts, ("bf", "oi", "bf"), strict=True)
    )
    image, kernel = image.transpose(of_image), kernel.transpose(of_kernel)
    strides, spread, spacing = (
        np.array(op.integers(name) or [1] * len(spatial), int)
        for name in ("window_strides", "lhs_dilation", "rhs_dilation")
    )
    padding = np.zeros((image.ndim, 2), int)
    if "padding" in op.attributes and spatial:
        padding[2:] = constant(op.attributes["padding"], "")
    image = padded(image, 0, padding[:, 0], padding[:, 1], [0, 0, *(spread - 1)])
    reversal = re.findall("true|false", op.attributes.get("window_reversal", ""))
    reversal *= len(spatial) if len(reversal) == 1 else 1  # one word stands for all
    kernel = np.flip(kernel, tuple(2 + n for n, word in enumerate(reversal) if word == "true"))

    by_feature, by_batch = op.integer("feature_group_count"), op.integer("batch_group_count")
    images = np.split(image, by_batch) if by_batch > 1 else np.split(image, by_feature, axis=1)
    image, kernel = np.stack(images), np.stack(np.split(kernel, len(images)))
    batch, features, *sizes = (op.shape[axis] for axis in of_result)
    total = np.zeros((batch, len(images), kernel.shape[1], *sizes), image.dtype)
    for offset in np.ndindex(*kernel.shape[3:]) if total.size else ():
        starts = spacing * offset
        window: Any = (..., *map(slice, starts, starts + strides * sizes, strides))
        patch = image[window]
        total += np.einsum("gbi...,goi->bgo...", patch, kernel[(..., *offset)], optimize=True)
    return total.reshape(batch, features, *sizes).transpose(np.argsort(of_result).tolist())


def _fft(machine: Machine, op: Op, value: Array) -> Any:
    [kind] = re.findall(r"\bI?R?FFT\b", op.attributes["fft_type"])
    lengths = op.integers("fft_length")
    transform = getattr(np.fft, f"{kind.lower()}n")
    return transform(widened(value), lengths, range(-len(lengths), 0)).astype(op.dtype)


def _triangular_solve(machine: Machine, op: Op, a: Array, b: Array) -> Array:
    a = (np.tril if op.attributes["lower"] == "true" else np.triu)(widened(a))
    if op.attributes["unit_diagonal"] == "true":
        a = np.where(np.eye(a.shape[-1], dtype=bool), 1, a)
    if "NO_TRANSPOSE" not in op.attributes["transpose_a"]:
        a = a.conj().mT if "ADJOINT" in op.attributes["transpose_a"] else a.mT
    if op.attributes["left_side"] == "true":
        return np.linalg.solve(a, widened(b)).astype(op.dtype)
    return np.linalg.solve(a.mT, widened(b).mT).mT.astype(op.dtype)


def _cholesky(machine: Machine, op: Op, a: Array) -> Array:
    is_lower = op.attributes.get("lower") == "true"
    factor = np.linalg.cholesky(widened(a) if is_lower else widened(a).conj().mT)
    unused = ~np.tri(a.shape[-1], dtype=bool)
    factor, unused = (factor, unused) if is_lower else (factor.conj().mT, unused.T)
    why = "the other triangle of a Cholesky factor is implementation-defined"
    return machine.anything(factor.astype(op.dtype), unused, why)


def _batch_norm(machine: Machine, op: Op, x: Array, *per_feature: Array) -> Any:
    shape = [-1 if axis == op.integer("feature_index") else 1 for axis in range(x.ndim)]
    scale, offset, mean, variance = (widened(each).reshape(shape) for each in per_feature)
    deviation = np.sqrt(variance + constant(op.attributes["epsilon"], ""))
    return ((widened(x) - mean) / deviation * scale + offset).astype(op.dtype)


RULES: dict[str, Rule] = {
    "dot": _summing(_dot),
    "dot_general": _summing(_dot_general),
    "convolution": _summing(_convolution),
    "fft": _fft,
    "triangular_solve": _triangular_solve,
    "cholesky": _cholesky,
    "batch_norm_inference": _batch_norm,
}
