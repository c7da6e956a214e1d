"""Inputs and expected outputs, in the forms in which people have them."""

import contextlib
import io
import json
import math
import os
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from kit.core.errors import KitError
from kit.core.limits import require_tensor_fits
from kit.core.reading import ValueFile, read_file
from kit.core.values.arrays import Array, as_array
from kit.core.values.interface import Named, RawBytes
from kit.core.values.literals import is_literal, parse_literal

_ZIP = b"PK"
_NPY = b"\x93NUMPY"

Decode = Callable[[list[Any]], tuple[Any, ...] | None]


def read_values(given: Any, role: str, decode: Decode) -> tuple[Any, ...] | None:
    """Read paths and literals. Lists and numbers wait for an interface to give them a type.

    `role` is `input` or `output`. `decode` reads the files that only the program's format can, and
    gives None if one holds what the kit cannot pass, such as strings.
    """
    if not isinstance(given, Mapping):
        listed = given if isinstance(given, list | tuple) else [given]
        return decode([value for item in listed for value in _read(item, role)])
    named = []
    for name, item in given.items():
        values = decode(list(_read(item, role)))
        if values is None:
            return None
        if len(values) != 1:
            raise KitError(f"{name!r} is given {len(values)} tensors. Give one for each name.")
        named.append(Named(name, values[0]))
    return tuple(named)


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
        files = _data_set(path, role)
        has_no_inputs = role == "input" and _data_set(path, "output")
        if not files and not has_no_inputs:
            raise KitError(f"{path} has no {role}_0.pb. Name a test_data_set_N folder, or a file.")
        yield from (value for file in files for value in _from_path(file, role))
        return
    data = read_file(path, require_tensor_fits)
    suffix = path.suffix.lower()
    if suffix in (".bin", ".raw"):
        yield RawBytes(path.name, data)
    elif suffix == ".pb":
        yield ValueFile(path, data)
    elif data.startswith(_ZIP) and suffix == ".npz":
        yield from _from_npz(data, path)
    elif data.startswith(_NPY) or suffix == ".npy":
        yield read_npy_from(io.BytesIO(data), str(path))
    else:
        raise KitError(
            f"{path} is not a .npy, .npz, .bin or .pb file. Pickles, such as .pt files, are never "
            "loaded; save the tensor with numpy.save."
        )


def _data_set(folder: Path, role: str) -> list[Path]:
    pattern = rf"{role}_\d+\.pb"
    files = (file for file in folder.iterdir() if re.fullmatch(pattern, file.name.lower()))
    return sorted(files, key=lambda file: int(file.stem.partition("_")[2]))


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
