"""What a program takes and returns, and fitting given values to that."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from kit.core.errors import KitError
from kit.core.values.arrays import Array, Arrays, DType, as_array, describe, element_name
from kit.core.values.dimensions import size_of

Dimension = int | str  # a string names a dynamic dimension; "?" is an unnamed one


@dataclass(frozen=True)
class Named:
    """A value that may be matched to a parameter by its name, and not by its position."""

    name: str
    value: Any

    def __array__(self, dtype: Any = None, copy: Any = None) -> Array:
        return as_array(self.value)


@dataclass(frozen=True)
class RawBytes:
    """A file's content, to which only a parameter can give a type and a shape."""

    name: str
    data: bytes

    def __array__(self, dtype: Any = None, copy: Any = None) -> Array:
        return np.frombuffer(self.data, np.uint8)


@dataclass(frozen=True)
class Parameter:
    name: str
    dtype: DType | None  # None: not a tensor of numbers, so the kit cannot pass it
    shape: tuple[Dimension, ...] | None = ()  # None: any rank
    scalar: bool = False  # a bare number, not a rank-0 tensor
    signless: bool = False
    valid_range: tuple[int, int] | None = None  # half-open, for generated indices and masks
    sequence: bool = False  # any number of tensors; as an output it is compared one by one
    untyped: bool = False  # a tensor, whose type the program does not state
    # False if its values are a shape, a count or a setting, which few values suit.
    is_data: bool = field(default=True, repr=False)

    def __str__(self) -> str:
        if self.sequence:
            return "sequence"
        if self.untyped:
            return "tensor"
        element = "opaque" if self.dtype is None else element_name(self.dtype)
        return "x".join([*map(str, "*" if self.shape is None else self.shape), element])

    def interpret(self, value: Any) -> Array:
        """Return `value` as an array.

        Lists, numbers and raw elements take this parameter's type.
        """
        value = value.value if isinstance(value, Named) else value
        if isinstance(value, RawBytes):
            return self._from_bytes(value)
        array = as_array(value)
        if self.dtype is None:
            return array
        # A bare number has no width of its own: an `index` may be given as any integer.
        is_number = self.scalar and array.dtype.kind == self.dtype.kind == "i"
        if is_number or not hasattr(value, "dtype"):
            with np.errstate(all="ignore"):
                cast = array.astype(self.dtype)
            return array if self.dtype.kind in "biu" and (cast != array).any() else cast
        is_raw = array.dtype.type is np.void
        other_sign = self.signless and array.dtype.kind == "u"
        if (is_raw or other_sign) and array.itemsize == self.dtype.itemsize:
            return array.view(self.dtype)
        return array

    def _from_bytes(self, raw: RawBytes) -> Array:
        shape = [size if isinstance(size, int) else -1 for size in self.shape or ()]
        try:
            return np.frombuffer(raw.data, self.dtype or "V0").reshape(shape).copy()
        except ValueError as error:
            raise KitError(
                f"The {len(raw.data)} bytes of {raw.name} do not make exactly one {self}. "
                f"Check the file, or give its shape as in 2x3xf32=@{raw.name}."
            ) from error


@dataclass(frozen=True)
class Interface:
    function: str
    inputs: tuple[Parameter, ...]
    outputs: tuple[Parameter, ...]

    def __str__(self) -> str:
        inputs, outputs = (", ".join(map(str, side)) for side in (self.inputs, self.outputs))
        return f"{self.function}({inputs}) -> ({outputs})"

    def fit_inputs(self, values: Sequence[Any]) -> Arrays:
        self._require_count("input", len(self.inputs), len(values))
        values = _in_order(self.inputs, values)
        arrays = tuple(p.interpret(value) for p, value in zip(self.inputs, values, strict=True))
        sizes: dict[str, int] = {}
        for index, (parameter, array) in enumerate(zip(self.inputs, arrays, strict=True)):
            problem = f"Input {index} is {describe(array)}, but {self} takes {parameter} there."
            if parameter.dtype is not None and array.dtype != parameter.dtype:
                raise KitError(f"{problem} Convert it to {parameter.dtype.name}.")
            if not _shape_fits(parameter.shape, array.shape, sizes):
                agreed = f" Other dimensions have set {sizes}." if sizes else ""
                raise KitError(f"{problem}{agreed} Check the shapes and the order of the inputs.")
        for dimension, size in sizes.items():
            if (required := size_of(dimension, sizes)) not in (None, size):
                raise KitError(
                    f"A dimension of {self} is {dimension}, which these inputs make {required}, "
                    f"but it is given as {size}. Check the shapes."
                )
        return arrays

    def fit_expected(self, values: Sequence[Any]) -> Arrays:
        if any(parameter.sequence for parameter in self.outputs):
            if not all(hasattr(value, "dtype") for value in values):
                raise KitError(f"{self} returns a sequence. Give its tensors as arrays, in order.")
            return tuple(map(as_array, values))
        self._require_count("expected output", len(self.outputs), len(values))
        values = _in_order(self.outputs, values)
        return tuple(p.interpret(value) for p, value in zip(self.outputs, values, strict=True))

    def why_not_declared(self, outputs: Arrays) -> str | None:
        """Return how these outputs contradict the declared shapes, if they do."""
        if len(outputs) != len(self.outputs) or any(each.sequence for each in self.outputs):
            return None
        for parameter, output in zip(self.outputs, outputs, strict=True):
            if not _shape_fits(parameter.shape, output.shape, {}):
                return f"{parameter.name} is {describe(output)}, and is declared as {parameter}"
        return None

    def _require_count(self, noun: str, wanted: int, given: int) -> None:
        if wanted != given:
            raise KitError(f"{self} needs {wanted} {noun}(s), not {given}. Give each, in order.")


def choose_function(available: Mapping[str, Interface], wanted: str | None) -> Interface:
    """The function asked for, else the only one, else `main`."""
    name = wanted.lstrip("@") if wanted else "main"
    if name in available:
        return available[name]
    if len(available) == 1 and not wanted:
        return next(iter(available.values()))
    problem = f"has no public function {name!r}" if wanted else "has several functions"
    raise KitError(f"The program {problem}. Choose with --function: {', '.join(available)}.")


def _in_order(parameters: Sequence[Parameter], values: Sequence[Any]) -> Sequence[Any]:
    named = {value.name: value for value in values if isinstance(value, Named)}
    names = [parameter.name for parameter in parameters]
    if named.keys() == set(names):
        return [named[name] for name in names]
    for name, value in zip(names, values, strict=True):
        if isinstance(value, Named) and value.name in names and value.name != name:
            raise KitError(f"{value.name!r} is in the place of {name!r}. Use the names {names}.")
    return values


def _shape_fits(
    declared: tuple[Dimension, ...] | None, actual: tuple[int, ...], sizes: dict[str, int]
) -> bool:
    """Whether the shapes agree. `sizes` holds, and gains, the size of each named dimension."""
    if declared is None:
        return True
    if len(declared) != len(actual):
        return False
    for dimension, size in zip(declared, actual, strict=True):
        if dimension == "?":
            continue
        required = sizes.setdefault(dimension, size) if isinstance(dimension, str) else dimension
        if size != required:
            return False
    return True
