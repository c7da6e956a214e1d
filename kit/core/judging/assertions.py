"""Judge outputs by what a test itself asserts of them, with the test's own tolerances."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from kit.core.errors import Verdict
from kit.core.judging.bounds import around, stated_bounds
from kit.core.judging.compare import Judgement, judge_within
from kit.core.options import Options
from kit.core.values.arrays import Array, Arrays, is_inexact
from kit.core.values.interface import Interface


@dataclass(frozen=True)
class Assertion:
    """That an output equals another output or a value. With neither, that it is true."""

    label: str  # such as "check.expect_eq at line 9"
    output: int
    other_output: int | None = None
    value: Any = None
    rtol: float = 0
    atol: float = 0


def judge_assertions(
    assertions: Sequence[Assertion], interface: Interface, outputs: Arrays, options: Options
) -> tuple[Arrays, Judgement]:
    """The expected values and the judgement. An output with no assertion expects itself."""
    expected = list(outputs)
    bounds = [around(output, np.inf) for output in outputs]
    for assertion in assertions:
        wanted = expected[assertion.output] = _wanted(assertion, interface, outputs)
        tolerance = (assertion.rtol, assertion.atol) if is_inexact(wanted.dtype) else (0, 0)
        if options.has_tolerance:
            tolerance = (options.rtol or 0, options.atol or 0)
        bounds[assertion.output] = stated_bounds(wanted, *tolerance)
    judgement = judge_within(outputs, tuple(expected), tuple(bounds))
    if judgement.verdict == Verdict.WRONG:
        failed = (each.label for each in assertions if judgement.mismatches[each.output].any())
        message = f"{next(failed, assertions[0].label)} fails: {judgement.message}"
        judgement = replace(judgement, message=message)
    return tuple(expected), judgement


def _wanted(assertion: Assertion, interface: Interface, outputs: Arrays) -> Array:
    if assertion.other_output is not None:
        return outputs[assertion.other_output]
    if assertion.value is not None:
        return interface.outputs[assertion.output].interpret(assertion.value)
    output = outputs[assertion.output]
    return np.where(output != 0, output, np.ones_like(output))
