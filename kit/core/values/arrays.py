"""Element types, and getting arrays in and out of files."""

import io
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

from kit.core.errors import KitError, Untested
from kit.core.limits import GIB, TENSOR_BYTES

Array = NDArray[Any]
Arrays = tuple[Array, ...]
DType = np.dtype[Any]

# The short names that messages and literals use.
ELEMENT_TYPES: dict[str, DType] = {
    "i1": np.dtype(bool),
    **{f"{sign}{bits}": np.dtype(f"int{bits}") for bits in (8, 16, 32, 64) for sign in ("i", "si")},
    **{f"ui{bits}": np.dtype(f"uint{bits}") for bits in (8, 16, 32, 64)},
    **{f"f{bits}": np.dtype(f"float{bits}") for bits in (16, 32, 64)},
    "bf16": np.dtype(ml_dtypes.bfloat16),
    "f8E4M3FN": np.dtype(ml_dtypes.float8_e4m3fn),
    "f8E4M3FNUZ": np.dtype(ml_dtypes.float8_e4m3fnuz),
    "f8E5M2": np.dtype(ml_dtypes.float8_e5m2),
    "f8E5M2FNUZ": np.dtype(ml_dtypes.float8_e5m2fnuz),
    "complex<f32>": np.dtype("complex64"),
    "complex<f64>": np.dtype("complex128"),
}


def element_name(dtype: DType) -> str:
    return next((name for name, known in ELEMENT_TYPES.items() if known == dtype), dtype.name)


def dtype_named(name: str | None) -> DType | None:
    """Return the type with this short name (`f32`) or numpy's (`float32`), if it is known."""
    by_numpy_name = (dtype for dtype in ELEMENT_TYPES.values() if dtype.name == name)
    return ELEMENT_TYPES.get(name or "", next(by_numpy_name, None))


def is_inexact(dtype: DType) -> bool:
    return dtype.kind in "fc" or "float" in dtype.name


def narrowest(*dtypes: DType | None) -> DType | None:
    """The least precise of the float types among these."""
    floats = [dtype for dtype in dtypes if dtype is not None and is_inexact(dtype)]
    return max(floats, key=lambda dtype: float(ml_dtypes.finfo(dtype).eps), default=None)


def widen(array: Array) -> Array:
    """The values as f64. A complex array gains a last axis, for its two parts."""
    if array.dtype.kind == "c":
        return np.stack([array.real, array.imag], axis=-1).astype(np.float64)
    with np.errstate(invalid="ignore"):
        return np.asarray(array, np.float64)


def is_numpy_native(dtype: DType) -> bool:
    """Whether a .npy file can name this type."""
    return dtype.type.__module__ == "numpy" and dtype.kind != "V"


def describe(array: Array) -> str:
    return "x".join([*map(str, array.shape), element_name(array.dtype)])


def as_array(value: Any) -> Array:
    """A tensor, list or number as a row-major array of native byte order, not shared with it."""
    if hasattr(value, "detach"):
        value = value.detach().cpu()
        name = str(value.dtype).rpartition(".")[2]
        value = value.float().numpy().astype(name) if hasattr(ml_dtypes, name) else value.numpy()
    try:
        array = np.asarray(value)
    except ValueError as error:
        raise KitError(f"This value is not a tensor: {error}") from error
    if array.dtype.kind in "OUS":
        raise KitError(f"Expected numbers, got {array.dtype.name} values. Pass a numeric array.")
    return array.astype(array.dtype.newbyteorder("="), order="C")


def read_npy(path: Path) -> Array:
    """An array that a tool wrote. Users' files go through `kit.core.values.given`."""
    if path.stat().st_size > TENSOR_BYTES:
        raise Untested(f"an output is larger than the limit of {TENSOR_BYTES / GIB:g} GiB")
    try:
        return as_array(np.load(path, allow_pickle=False))
    except (ValueError, EOFError) as error:
        raise Untested(f"an output was not written whole; is the disk full? ({error})") from error


def npy_bytes(array: Array) -> bytes:
    """A .npy file. Types that it cannot name go in as raw elements; an interface restores them."""
    stored = array if is_numpy_native(array.dtype) else array.view(f"V{array.itemsize}")
    buffer = io.BytesIO()
    np.save(buffer, stored, allow_pickle=False)
    return buffer.getvalue()


def pack(groups: Mapping[str, Sequence[Array]]) -> bytes:
    """Named lists of arrays as one checksummed archive that keeps every element type."""
    members: dict[str, Any] = {
        f"{group}:{index}:{array.dtype.name}": array.view(f"V{array.itemsize}")
        for group, arrays in groups.items()
        for index, array in enumerate(arrays)
    }
    buffer = io.BytesIO()
    np.savez(buffer, **members)
    return buffer.getvalue()


def unpack(data: bytes) -> dict[str, Arrays]:
    groups: dict[str, Arrays] = {}
    with np.load(io.BytesIO(data), allow_pickle=False) as archive:
        for member in archive.files:
            group, _, dtype = member.split(":")
            groups[group] = (*groups.get(group, ()), archive[member].view(dtype))
    return groups
