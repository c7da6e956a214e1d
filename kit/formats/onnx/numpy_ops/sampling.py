"""GridSample. In cubic mode onnx.reference pads the coordinate, where it should pad each tap."""

import itertools
from typing import Any

import numpy as np
from onnx.reference.op_run import OpRun

from kit.core.values.arrays import Array

_CUBIC = -0.75  # the coefficient of Keys' kernel, as in PyTorch


class GridSample(OpRun):
    def _run(self, x: Array, grid: Array, **given: Any) -> tuple[Array, ...]:
        coordinates = np.moveaxis(grid, -1, 0)[::-1]
        axes = [_taps(at, size, given) for at, size in zip(coordinates, x.shape[2:], strict=True)]
        batch = np.arange(len(x)).reshape(-1, *[1] * (grid.ndim - 2))
        channels_last, total = np.moveaxis(x, 1, -1), None
        for taps in itertools.product(*axes):
            places, inside, weights = zip(*taps, strict=True)
            values = channels_last[(batch, *places)]
            values = np.where(np.all(inside, 0)[..., None], values, np.zeros((), x.dtype))
            if given["mode"] != "nearest":
                values = values * np.prod(weights, 0)[..., None]
            total = values if total is None else total + values
        return (np.moveaxis(np.asarray(total), -1, 1).astype(x.dtype),)


def _taps(at: Array, size: int, given: dict[str, Any]) -> list[tuple[Array, Array, Any]]:
    """Along one axis: the element that each tap reads, whether it is no zero, and its weight."""
    mode, padding = given["mode"].removeprefix("bi"), given["padding_mode"]
    low, high = (0.0, size - 1.0) if given["align_corners"] else (-0.5, size - 0.5)
    at = low + (at.astype(np.float64) + 1) / 2 * (high - low)

    def reflected(place: Array) -> Any:
        span = high - low
        return high - np.abs((place - low) % (2 * span) - span) if span else 0 * place

    if mode == "nearest":
        weighted: list[tuple[Any, Any]] = [(np.rint(at), 1)]
    else:
        below = np.floor(at)
        offsets, kernel = ((0, 1), _linear) if mode == "linear" else ((-1, 0, 1, 2), _cubic)
        weighted = [(below + offset, kernel(np.abs(at - below - offset))) for offset in offsets]
    taps = []
    for place, weight in weighted:
        inside = ((place >= 0) & (place < size)) | (padding != "zeros")
        moved = reflected(place) if padding == "reflection" else place
        taps.append((np.nan_to_num(moved).clip(0, size - 1).astype(np.int64), inside, weight))
    return taps


def _linear(distance: Array) -> Any:
    return 1 - distance


def _cubic(distance: Array) -> Any:
    near = (_CUBIC + 2) * distance**3 - (_CUBIC + 3) * distance**2 + 1
    far = _CUBIC * (distance**3 - 5 * distance**2 + 8 * distance - 4)
    return np.where(distance <= 1, near, far)


OPS: tuple[type[OpRun], ...] = (GridSample,)
