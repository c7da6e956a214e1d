"""Inputs and expected outputs, in the forms in which people have them."""

import contextlib
import io
import json
import math
import os
import re
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from kit.core.errors import KitError
from kit.core.limits import require_tensor_fits
from kit.core.reading import ValueFile, read_file
from kit.core.values.arrays import Array, as_array
from kit.core.values.interface import Named, RawBytes
from kit.core.values.literals import is_literal, parse_literal

_ZIP = b"PK"
_NPY = b"\x93NUMPY"


def read_values(given: Any, role: str, onnx_model: bytes | None = None) -> tuple[Any, ...] | None:
    """`role` is `input` or `output`. Lists and numbers wait for a signature to give them a type.

    None if the model declares one of them as something that the kit cannot hold, such as strings.
    """
    if isinstance(given, Mapping):
        return tuple(Named(k, one) for k, v in given.items() for one in _first(v, role))
    listed = given if isinstance(given, list | tuple) else [given]
    values = [value for item in listed for value in _read(item, role)]
    if not any(isinstance(value, ValueFile) for value in values):
        return tuple(values)
    from kit.formats.onnx.values import decode

    return decode(values, role, onnx_model)


def _first(value: Any, role: str) -> tuple[Any, ...]:
    return (read_values([value], role) or ())[:1]


def data_set_with_outputs(inputs: Any) -> Path | None:
    """The folder, if the inputs are an ONNX test data set that has expected values too."""
    [first, *rest] = inputs if isinstance(inputs, list | tuple) and inputs else [inputs]
    if rest or not isinstance(first, str | os.PathLike) or not os.path.isdir(first):
        return None
    return Path(first) if _data_set(Path(first), "output") else None


def facts_beside(folder: Path) -> dict[str, Any]:
    """What ONNX's test layout says of the model in a folder, in its data.json."""
    try:
        facts = json.loads((folder / "data.json").read_bytes())
    except (OSError, ValueError):
        return {}
    return facts if isinstance(facts, dict) else {}


def stated_tolerance(expected: Any) -> tuple[float, float] | None:
    """The rtol and atol of an ONNX test data set, if it has them."""
    if data_set := data_set_with_outputs(expected):
        match facts_beside(data_set.absolute().parent):
            case {"rtol": int() | float() as rtol, "atol": int() | float() as atol}:
                return rtol, atol
    return None


def _read(item: Any, role: str) -> Iterator[Any]:
    if not isinstance(item, str | os.PathLike):
        array = as_array(item)
        require_tensor_fits("A given tensor", array.nbytes)
        yield array if hasattr(item, "dtype") else array.tolist()
    elif os.path.exists(item) or not isinstance(item, str):
        yield from _from_path(Path(item).expanduser(), role)
    elif is_literal(item):
        yield parse_literal(item)
    elif (number := _number(item)) is not None:
        yield number
    elif re.match(r"[\d?]+x[\w?]+=", item):
        yield parse_literal(item)  # for its complaint
    else:
        yield from _from_path(Path(item.removeprefix("@")).expanduser(), role)


def _number(text: str) -> int | float | None:
    for kind in (int, float):
        with contextlib.suppress(ValueError):
            return kind(text)
    return None


def _from_path(path: Path, role: str) -> Iterator[Any]:
    if os.path.isdir(path):
        # A model may have no inputs at all.
        if not (files := _data_set(path, role)) and (
            role == "output" or not _data_set(path, "output")
        ):
            raise KitError(f"{path} has no {role}_0.pb. Name a test_data_set_N folder, or a file.")
        yield from (value for file in files for value in _from_path(file, role))
        return
    data = read_file(path, require_tensor_fits)
    if path.suffix in (".bin", ".raw"):
        yield RawBytes(path.name, data)
    elif path.suffix == ".pb":
        yield ValueFile(path, data)
    elif data.startswith(_ZIP) and path.suffix == ".npz":
        yield from _from_npz(data, path)
    elif data.startswith(_NPY) or path.suffix == ".npy":
        yield _from_npy(data, str(path))
    else:
        raise KitError(
            f"{path} is not a .npy, .npz, .bin or .pb file. Pickles, such as .pt files, are never "
            "loaded; save the tensor with numpy.save."
        )


def _data_set(folder: Path, role: str) -> list[Path]:
    files = (file for file in folder.iterdir() if re.fullmatch(rf"{role}_\d+\.pb", file.name))
    return sorted(files, key=lambda file: int(file.stem.partition("_")[2]))


def _from_npz(data: bytes, path: Path) -> Iterator[Named]:
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            require_tensor_fits(f"{path}, unpacked,", sum(m.file_size for m in archive.infolist()))
            for name in archive.namelist():
                yield Named(
                    name.removesuffix(".npy"), _from_npy(archive.read(name), f"{name} in {path}")
                )
    except (zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise KitError(f"{path} is damaged or truncated ({error}). Save it again.") from error


def _from_npy(data: bytes, name: str) -> Array:
    file, npy = io.BytesIO(data), np.lib.format
    try:
        # The header is checked first, since numpy would allocate whatever it claims.
        old = npy.read_magic(file) == (1, 0)
        shape, _, dtype = (npy.read_array_header_1_0 if old else npy.read_array_header_2_0)(file)
        require_tensor_fits(name, math.prod(shape) * dtype.itemsize)
        return as_array(npy.read_array(io.BytesIO(data), allow_pickle=False))
    except (ValueError, EOFError) as error:
        raise KitError(
            f"{name} is truncated, or not a plain array ({error}). Save it again with numpy.save."
        ) from error
