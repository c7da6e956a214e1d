"""Judge outputs by what a test itself asserts of them, with the test's own tolerances."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from kit.core.errors import Verdict
from kit.core.judging.bounds import around, stated_bounds
from kit.core.judging.compare import Judgement, describe_difference, judge_within
from kit.core.options import Options
from kit.core.values.arrays import Array, Arrays, is_inexact
from kit.core.values.interface import Interface

NOT_EVALUATED = -1  # in place of an output, for a check whose operands the kit cannot get at


@dataclass(frozen=True)
class Assertion:
    """That an output equals another output or a value. With neither, that it is true."""

    label: str  # such as "check.expect_eq at line 9"
    output: int
    other_output: int | None = None
    value: Any = None
    rtol: float = 0
    atol: float = 0
    bitwise: bool = False  # so that -0 is not 0, and one NaN is not another


def judge_assertions(
    assertions: Sequence[Assertion], interface: Interface, outputs: Arrays, options: Options
) -> tuple[Arrays, Judgement]:
    """The expected values and the judgement. An output with no assertion expects itself."""
    skipped = [each.label for each in assertions if each.output == NOT_EVALUATED]
    assertions = [each for each in assertions if each.output != NOT_EVALUATED]
    expected = list(outputs)
    bounds = [around(output, np.inf) for output in outputs]
    for assertion in assertions:
        wanted = expected[assertion.output] = _wanted(assertion, interface, outputs)
        tolerance = (assertion.rtol, assertion.atol) if is_inexact(wanted.dtype) else (0, 0)
        if options.has_tolerance:
            tolerance = (options.rtol or 0, options.atol or 0)
        bounds[assertion.output] = stated_bounds(wanted, *tolerance)
    judgement = judge_within(outputs, tuple(expected), tuple(bounds))
    if judgement.verdict == Verdict.OK and not options.has_tolerance:
        judgement = _judge_bits(assertions, outputs, tuple(expected), tuple(bounds))
    if judgement.verdict == Verdict.OK and skipped:
        judgement = Judgement(Verdict.COMPILED, f"undecided, because {skipped[0]}")
    if judgement.verdict == Verdict.WRONG:
        failed = (each.label for each in assertions if judgement.mismatches[each.output].any())
        message = f"{next(failed, assertions[0].label)} fails: {judgement.message}"
        judgement = replace(judgement, message=message)
    return tuple(expected), judgement


def _judge_bits(
    assertions: Sequence[Assertion], outputs: Arrays, expected: Arrays, bounds: Arrays
) -> Judgement:
    """Tell apart the floats that are equal as numbers."""
    masks = [np.zeros(output.shape, bool) for output in outputs]
    for index in (each.output for each in assertions if each.bitwise):
        if is_inexact(outputs[index].dtype):
            raw = f"V{outputs[index].itemsize}"
            masks[index] = np.asarray(outputs[index].view(raw) != expected[index].view(raw))
    if not any(mask.any() for mask in masks):
        return Judgement(Verdict.OK)
    message = describe_difference(outputs, expected, tuple(masks)) + " (compared bit by bit)"
    return Judgement(Verdict.WRONG, message, "values", tuple(masks), bounds)


def _wanted(assertion: Assertion, interface: Interface, outputs: Arrays) -> Array:
    if assertion.other_output is not None:
        return outputs[assertion.other_output]
    if assertion.value is not None:
        return interface.outputs[assertion.output].interpret(assertion.value)
    output = outputs[assertion.output]
    return np.where(output != 0, output, np.ones_like(output))
