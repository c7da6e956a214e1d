"""Seeded inputs for an interface."""

import math

import numpy as np

from kit.core.errors import CannotRun
from kit.core.limits import require_tensor_fits
from kit.core.values.arrays import Array, Arrays, is_inexact
from kit.core.values.dimensions import size_of
from kit.core.values.interface import Interface, Parameter

# One size for all: dynamic dimensions that must agree then do, whether or not they are named.
DYNAMIC_SIZE = 8
# Without zero, which would make a correct division trap.
SMALL_INTEGERS = (1, 5)


def generate_inputs(interface: Interface, seed: int) -> Arrays:
    random = np.random.default_rng(seed)
    return tuple(_generate(parameter, random) for parameter in interface.inputs)


def _generate(parameter: Parameter, random: np.random.Generator) -> Array:
    dtype = parameter.dtype
    if parameter.untyped:
        raise CannotRun(f"the IR does not state the type of {parameter.name}; give it with --input")
    if dtype is None:
        raise CannotRun(f"{parameter.name} ({parameter}) has a type that the kit cannot pass")
    if parameter.shape is None:
        raise CannotRun(f"no input can be generated for {parameter.name} ({parameter})")
    shape = [_size(dimension) for dimension in parameter.shape]
    require_tensor_fits(f"{parameter.name} ({parameter})", math.prod(shape) * dtype.itemsize)
    values: Array
    if parameter.valid_range or not is_inexact(dtype):
        low, high = parameter.valid_range or ((0, 2) if dtype.kind == "b" else SMALL_INTEGERS)
        values = random.integers(low, high, shape)
    else:
        values = random.standard_normal(shape)
        if dtype.kind == "c":
            values = values + 1j * random.standard_normal(shape)
    return np.asarray(values).astype(dtype)


def _size(dimension: int | str) -> int:
    if isinstance(dimension, int):
        return dimension
    size = size_of(dimension, {}, default=DYNAMIC_SIZE)
    return DYNAMIC_SIZE if size is None else max(0, size)
