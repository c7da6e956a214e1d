"""Pass values to iree-run-module, and read them back."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from kit.core.values.arrays import (
    ELEMENT_TYPES,
    Array,
    DType,
    describe,
    is_inexact,
    is_numpy_native,
)
from kit.core.values.interface import Interface, Parameter

_REGISTER_BYTES = 4  # the VM has no narrower float, and holds one as its bits in an integer


def scalar_flag(value: Array) -> str:
    if not is_inexact(value.dtype):
        return f"--input={int(value.astype(np.int64))}"
    if value.itemsize < _REGISTER_BYTES:
        return f"--input={int(value.view(f'u{value.itemsize}'))}"
    return f"--input={float(value)!r}"


def tensor_flag(path: Path, array: Array) -> str:
    """Write the array to `path`, which `file_for` chose, and give the flag that passes it."""
    if path.suffix == ".npy":
        np.save(path, array)
        return f"--input=@{path}"
    path.write_bytes(array.tobytes())
    return f"--input={describe(array)}=@{path}"


def file_for(stem: Path, dtype: DType) -> Path:
    return stem.with_suffix(".npy" if is_numpy_native(dtype) else ".bin")


def typed_as_printed(interface: Interface, printed: str) -> Interface:
    """Return the interface with the element type that was printed for each untyped output."""
    outputs = list(interface.outputs)
    for index, element in re.findall(
        r"result\[(\d+)\]: hal\.buffer_view\n(?:\d+x)*(\w+)=", printed
    ):
        if (output := outputs[int(index)]).untyped:
            outputs[int(index)] = replace(output, dtype=ELEMENT_TYPES.get(element), untyped=False)
    return replace(interface, outputs=tuple(outputs))


def as_declared(array: Array, parameter: Parameter, compiled_as: DType) -> Array:
    """Undo what the calling convention did to an output's type. Any other difference stays."""
    assert parameter.dtype is not None
    if parameter.scalar:  # the VM widens narrow numbers to the size of its registers
        if is_inexact(compiled_as) and not is_inexact(array.dtype):
            array = array.astype(f"u{compiled_as.itemsize}").view(compiled_as)
        return array.astype(parameter.dtype)
    signless = {array.dtype.kind, compiled_as.kind} == {"i", "u"}
    if signless and array.itemsize == compiled_as.itemsize:
        array = array.view(compiled_as)
    return array.astype(parameter.dtype) if array.dtype == compiled_as else array
