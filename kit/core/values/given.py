"""Inputs and expected outputs, in the forms in which people have them."""

import contextlib
import io
import math
import os
import re
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, BinaryIO, Protocol

import numpy as np

from kit.core.errors import KitError
from kit.core.limits import require_tensor_fits
from kit.core.reading import ValueFile, read_file
from kit.core.values.arrays import Array, as_array
from kit.core.values.interface import Named, RawBytes
from kit.core.values.literals import is_literal, parse_literal

_ZIP = b"PK"
_NPY = b"\x93NUMPY"


class ValueFiles(Protocol):
    """A format's own files of values. A data set is a folder of them, for one run of a program."""

    suffix: str

    def data_set(self, folder: Path, role: str) -> list[Path]:
        """Return the folder's files in order. `role` is `input` or `output`."""

    def tolerance(self, data_set: Path) -> tuple[float, float] | None:
        """Return the rtol and atol that came with a data set, if any did."""

    def operator(self, folder: Path) -> str | None:
        """Return the operator that the model in a folder is said to test, if one is named."""

    def decode(self, values: list[Any], role: str, source: bytes) -> tuple[Any, ...] | None:
        """Return the values with each `ValueFile` read; None if the kit cannot pass one.

        `source` is the program that says what they hold, or is empty.
        """


def read_values(given: Any, role: str, files: ValueFiles, source: bytes) -> tuple[Any, ...] | None:
    """Read paths and literals. Lists and numbers wait for an interface to give them a type.

    `role` is `input` or `output`. None if a file holds what the kit cannot pass, such as strings.
    """

    def decode(values: list[Any]) -> tuple[Any, ...] | None:
        has_files = any(isinstance(value, ValueFile) for value in values)
        return files.decode(values, role, source) if has_files else tuple(values)

    if not isinstance(given, Mapping):
        listed = given if isinstance(given, list | tuple) else [given]
        return decode([value for item in listed for value in _read(item, role, files)])
    named = []
    for name, item in given.items():
        values = decode(list(_read(item, role, files)))
        if values is None:
            return None
        if len(values) != 1:
            raise KitError(f"{name!r} is given {len(values)} tensors. Give one for each name.")
        named.append(Named(name, values[0]))
    return tuple(named)


def data_set_with_outputs(inputs: Any, files: ValueFiles) -> Path | None:
    """Return the folder, if the inputs are a data set that has expected values too."""
    [first, *rest] = inputs if isinstance(inputs, list | tuple) and inputs else [inputs]
    if rest or not isinstance(first, str | os.PathLike) or not os.path.isdir(first):
        return None
    return Path(first) if files.data_set(Path(first), "output") else None


def _read(item: Any, role: str, files: ValueFiles) -> Iterator[Any]:
    if not isinstance(item, str | os.PathLike):
        array = as_array(item)
        require_tensor_fits("A given tensor", array.nbytes)
        yield array if hasattr(item, "dtype") else array.tolist()
    elif os.path.exists(item) or not isinstance(item, str):
        yield from _from_path(Path(item).expanduser(), role, files)
    elif is_literal(item):
        yield parse_literal(item)
    elif (number := _number(item)) is not None:
        yield number
    elif re.match(r"[\d?]+x[\w?]+=", item):
        yield parse_literal(item)  # for its complaint
    else:
        yield from _from_path(Path(item.removeprefix("@")).expanduser(), role, files)


def _number(text: str) -> int | float | None:
    for kind in (int, float):
        with contextlib.suppress(ValueError):
            return kind(text)
    return None


def _from_path(path: Path, role: str, files: ValueFiles) -> Iterator[Any]:
    if os.path.isdir(path):
        found = files.data_set(path, role)
        has_no_inputs = role == "input" and files.data_set(path, "output")
        if not found and not has_no_inputs:
            raise KitError(
                f"{path} has no {role}_0{files.suffix}. Name a test_data_set_N folder, or a file."
            )
        yield from (value for file in found for value in _from_path(file, role, files))
        return
    data = read_file(path, require_tensor_fits)
    suffix = path.suffix.lower()
    if suffix in (".bin", ".raw"):
        yield RawBytes(path.name, data)
    elif suffix == files.suffix:
        yield ValueFile(path, data)
    elif data.startswith(_ZIP) and suffix == ".npz":
        yield from _from_npz(data, path)
    elif data.startswith(_NPY) or suffix == ".npy":
        yield read_npy_from(io.BytesIO(data), str(path))
    else:
        raise KitError(
            f"{path} is not a .npy, .npz, .bin or {files.suffix} file. Pickles, such as .pt files, "
            "are never loaded; save the tensor with numpy.save."
        )


def _from_npz(data: bytes, path: Path) -> Iterator[Named]:
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            require_tensor_fits(f"{path}, unpacked,", sum(m.file_size for m in archive.infolist()))
            for name in archive.namelist():
                array = read_npy_from(io.BytesIO(archive.read(name)), f"{name} in {path}")
                yield Named(name.removesuffix(".npy"), array)
    except (zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise KitError(f"{path} is damaged or truncated ({error}). Save it again.") from error


def read_npy_from(file: BinaryIO, name: str) -> Array:
    """Read the next array of a .npy file."""
    start, npy = file.tell(), np.lib.format
    try:
        # The header is checked first, since numpy would allocate whatever it claims.
        old = npy.read_magic(file) == (1, 0)
        shape, _, dtype = (npy.read_array_header_1_0 if old else npy.read_array_header_2_0)(file)
        require_tensor_fits(name, math.prod(shape) * dtype.itemsize)
        file.seek(start)
        return as_array(npy.read_array(file, allow_pickle=False))
    except (ValueError, EOFError) as error:
        raise KitError(
            f"{name} is truncated, or not a plain array ({error}). Save it again with numpy.save."
        ) from error
