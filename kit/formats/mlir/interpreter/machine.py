"""Execute blocks and calls. What each op does is a rule in the other files."""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import ml_dtypes
import numpy as np

from kit.core.errors import Failure, Unsupported, Verdict
from kit.core.values.arrays import Array, DType, is_inexact
from kit.formats.mlir.types import parameter_of

MOST_STEPS = 300_000
MOST_ELEMENTS = 2**25
_NUMBER = re.compile(r"(?<![\w.])-?\d+")
_INTEGER_TENSOR = re.compile(r"tensor<((?:\d+x)*)([su]?i\d+|index)>")
ALTERNATIVES = 6
KINDS_OF_GARBAGE = 3  # the largest value of a type, the least, and zero
_EXTREMES = 4
_ROUNDING = 1e-5
UNWRITTEN = "memory that was never written"


@dataclass(frozen=True)
class Block:
    arguments: list[int]
    ops: list["Op"]


@dataclass(frozen=True)
class Op:
    name: str
    operands: list[int]
    results: list[int]
    types: list[Any]
    attributes: dict[str, str]
    regions: list[list[Block]]
    operand_types: list[Any]

    @classmethod
    def of(cls, exported: Mapping[str, Any]) -> "Op":
        regions = [
            [Block(block["arguments"], list(map(cls.of, block["ops"]))) for block in region]
            for region in exported["regions"]
        ]
        return cls(**{**exported, "regions": regions})

    @cached_property
    def dtype(self) -> DType:
        """The element type of the first result."""
        return element_type(self.types[0][0])

    @property
    def shape(self) -> list[Any]:
        """That of the first result, with `?` for a dynamic size."""
        return list(self.types[0][1] or ())

    def integers(self, name: str, field: str = "") -> list[int]:
        """An attribute's numbers, or those of one field of it; none if it is absent."""
        text = self.attributes.get(name, "")
        if field:
            found = re.search(rf"\b{field} = (\[[^\]]*\]|-?\d+)", text)
            text = found[1] if found else ""
        content, _, kind = text.partition(" : ")
        if not (tensor := _INTEGER_TENSOR.fullmatch(kind)):
            return [int(each) for each in _NUMBER.findall(content)]
        numbers: list[int]
        if raw := re.fullmatch(r'dense<"0x(\w+)">', content):  # as a long list is printed
            numbers = np.frombuffer(bytes.fromhex(raw[1]), element_type(tensor[2])).tolist()
        else:
            numbers = [int(each) for each in _NUMBER.findall(content)]
        # One number stands for all, if they are equal.
        count = math.prod(map(int, tensor[1].split("x")[:-1]))
        return numbers * count if len(numbers) == 1 else numbers

    def integer(self, name: str) -> int:
        [value] = self.integers(name)
        return value

    def symbol(self, name: str) -> str:
        return self.attributes[name].lstrip("@").strip('"')


Rule = Callable[..., Any]  # given the machine, the op and its operands; several results in a list


class Machine:
    def __init__(self, module: Op, rules: Mapping[str, Rule], source: str, garbage: int) -> None:
        children = module.regions[0][0].ops
        self.symbols = {op.symbol("sym_name"): op for op in children if "sym_name" in op.attributes}
        self.source, self.current = source, "the module"
        self.garbage_from = ""
        # Where an implementation may choose, 0 takes the usual choice and other numbers do not.
        self.alternative = 0
        self.left_open = ""  # the first such place
        self.may_trap = ""  # one at which a machine may end the program instead
        self._rules, self._garbage = rules, garbage
        self._values: dict[int, Any] = {}
        self._steps = 0
        self._calling: set[str] = set()

    def call(self, function: str, arguments: Sequence[Any]) -> list[Any]:
        if function in self._calling:  # each value has one place, which the inner call would take
            raise Unsupported("the interpreter does not follow a function that calls itself")
        self._calling.add(function)
        results = self.run(self.symbols[function].regions[0], arguments)
        self._calling.remove(function)
        return results

    def run(self, region: list[Block], arguments: Sequence[Any] = ()) -> list[Any]:
        """The operands of the region's terminator."""
        if len(region) != 1:
            raise Unsupported("the interpreter does not follow branches between blocks")
        values, [block] = self._values, region
        values.update(zip(block.arguments, arguments, strict=True))
        for op in block.ops[:-1]:
            self._steps, self.current = self._steps + 1, op.name
            if self._steps > MOST_STEPS:
                raise Unsupported("the program is too large for the interpreter")
            dialect = op.name.partition(".")[0]
            if not (rule := self._rules.get(op.name) or self._rules.get(f"{dialect}.*")):
                raise Unsupported(f"the interpreter does not know {op.name}")
            made = self.apply(rule, op, [values[operand] for operand in op.operands])
            if op.results:
                values.update(zip(op.results, made if type(made) is list else [made], strict=True))
        return [values[operand] for operand in block.ops[-1].operands]

    def apply(self, rule: Rule, op: Op, operands: Sequence[Any]) -> Any:
        return rule(self, op, *operands)

    def either(self, usual: Array, other: Array, why: str) -> Array:
        """One of two results that are both legal. A difference in rounding alone does not count."""
        same = usual == other
        if is_inexact(usual.dtype):
            same = np.isclose(usual, other, rtol=_ROUNDING, atol=0, equal_nan=True)
        if np.all(same):
            return usual
        self.left_open = self.left_open or why
        return np.where(same, usual, other) if self.alternative else usual

    def anything(self, usual: Array, where: Any, why: str) -> Array:
        """A result whose values at `where` are the implementation's to choose."""
        if not np.any(where):
            return usual
        self.left_open = self.left_open or why
        if not self.alternative:
            return usual
        return np.where(where, _arbitrary(usual, self.alternative), usual)

    def either_zero(self, usual: Array, where: Any, why: str) -> Array:
        """A result whose zeros at `where` may have either sign."""
        if not np.any(where := where & (usual == 0)):
            return usual
        self.left_open = self.left_open or why
        return np.where(where, -usual, usual) if self.alternative else usual

    def garbage(self, shape: Sequence[int], dtype: DType, what: str) -> Array:
        """Values that differ from run to run, so that a result which depends on them shows."""
        if any(size < 0 for size in shape):
            raise undefined(f"{self.current} is given the negative size {min(shape)}")
        require_small(shape)
        if what != UNWRITTEN or not self.garbage_from:
            self.garbage_from = what
        if dtype == np.bool_:
            return np.full(shape, self._garbage % 2, dtype)
        return np.full(shape, _arbitrary(np.zeros((), dtype), 1 + self._garbage))


def _arbitrary(usual: Array, alternative: int) -> Array:
    """Large, small and scattered values in turn, so that a later comparison sees a difference."""
    if usual.dtype == np.bool_:
        return ~usual
    if alternative > _EXTREMES:
        random = np.random.default_rng(alternative)
        if is_inexact(usual.dtype):
            return np.asarray(random.standard_normal(usual.shape)).astype(usual.dtype)
        return np.asarray(random.integers(0, 2**63, usual.shape)).astype(usual.dtype)
    limits = (ml_dtypes.finfo if is_inexact(usual.dtype) else np.iinfo)(usual.dtype)
    return np.asarray((limits.max, limits.min, 0, 1)[alternative - 1]).astype(usual.dtype)


def element_type(element: str) -> DType:
    if (dtype := parameter_of("", [element, None]).dtype) is None:
        raise Unsupported(f"the interpreter does not know the type {element}")
    return dtype


def undefined(what: str) -> Failure:
    return Failure(Verdict.RUNTIME_ERROR, what)


def require_small(shape: Sequence[int]) -> None:
    if np.prod(shape, dtype=float) > MOST_ELEMENTS:
        raise Unsupported("a tensor is too large for the interpreter")


def reinterpreted(value: Any, dtype: DType | None) -> Array:
    """Integers with the sign of another type. MLIR's own are signless."""
    array = np.asarray(value)
    if dtype is not None and array.dtype.kind in "iu" and dtype.kind in "iu":
        return array.astype(dtype)
    return array


def fits(actual: Sequence[int], declared: Sequence[Any]) -> bool:
    pairs = zip(actual, declared, strict=False)
    return len(actual) == len(declared) and all(size in (real, "?") for real, size in pairs)
