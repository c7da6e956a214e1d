"""Pass values to iree-run-module, and read them back."""

from pathlib import Path

import numpy as np

from kit.core.values.arrays import Array, DType, describe, is_inexact, is_numpy_native
from kit.core.values.interface import Parameter


def input_flag(stem: Path, parameter: Parameter, array: Array) -> str:
    if parameter.scalar:
        return f"--input={float(array) if is_inexact(array.dtype) else int(array)!r}"
    path = file_for(stem, array.dtype)
    if path.suffix == ".npy":
        np.save(path, array)
        return f"--input=@{path}"
    path.write_bytes(array.tobytes())
    return f"--input={describe(array)}=@{path}"


def file_for(stem: Path, dtype: DType) -> Path:
    return stem.with_suffix(".npy" if is_numpy_native(dtype) else ".bin")


def as_declared(array: Array, parameter: Parameter, compiled_as: DType) -> Array:
    """Undo what the calling convention did to an output's type. Any other difference stays."""
    assert parameter.dtype is not None
    if parameter.scalar:  # the VM widens narrow numbers to the size of its registers
        return array.astype(parameter.dtype)
    signless = {array.dtype.kind, compiled_as.kind} == {"i", "u"}
    if signless and array.itemsize == compiled_as.itemsize:
        array = array.view(compiled_as)
    return array.astype(parameter.dtype) if array.dtype == compiled_as else array
