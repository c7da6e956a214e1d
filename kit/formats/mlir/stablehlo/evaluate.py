"""A worker's script: what a StableHLO function returns, and how far legal results differ."""

import contextlib
import math
import time
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from kit.core.errors import Failure
from kit.core.judging.rounding import Scatter, add_legal_outputs, run_trials
from kit.core.values.arrays import Array, Arrays, is_inexact, widen
from kit.formats.mlir.interpreter import control, scalars, stablehlo
from kit.formats.mlir.interpreter.machine import ALTERNATIVES, Machine, Op, Rule
from kit.formats.mlir.stablehlo.trials import Flushing, Trial, terms_in

RANDOM_TRIALS, MAGNIFIED_PAIRS = 10, 3
_RULES = {**control.RULES, **scalars.RULES, **stablehlo.RULES}
_F32_BYTES = 4


class _Counting(Machine):
    """Finds out whether StableHLO's own interpreter would be quick, and accurate."""

    work = 0
    suits_theirs = True

    def apply(self, rule: Rule, op: Op, operands: Sequence[Any]) -> Any:
        made = rule(self, op, *operands)
        first = made[0] if type(made) is list and made else made
        terms = terms_in(op)
        self.work += max(1, terms) * getattr(first, "size", 1) * math.ceil(1 + len(op.regions) / 2)
        if terms > 1 and is_inexact(op.dtype) and op.dtype.itemsize < _F32_BYTES:
            self.suits_theirs = False  # it rounds after every term
        if "TOTALORDER" in op.attributes.get("compare_type", ""):
            self.suits_theirs = False  # it does not order NaN
        return made


def evaluate(module: dict[str, Any], text: str, inputs: Arrays) -> dict[str, Any]:
    """The `outputs` with what was learnt on the way, or why they are `unknown`."""
    machine = _Counting(Op.of(module), _RULES, text, 0)
    try:
        outputs = _run(machine, inputs)
    except Failure as failure:
        return {"unknown": str(failure)}
    except Exception as error:  # an op was used in a way that its rule does not foresee
        return {"unknown": f"the interpreter cannot follow {machine.current}: {error}"}
    return {
        "outputs": outputs,
        "left_open": machine.left_open,
        "may_trap": machine.may_trap,
        "work": machine.work,
        "suits_theirs": machine.suits_theirs,
    }


def measure_rounding(
    module: dict[str, Any], text: str, inputs: Arrays, widest: str | None, seconds: float
) -> list[dict[str, Any]] | None:
    """The fields of a `Rounding` for each output; None if it would take more than `seconds`."""
    root, started = Op.of(module), time.monotonic()
    machine = Machine(root, _RULES, text, 0)
    centre = _run(machine, inputs)
    if (time.monotonic() - started) * 3 * (RANDOM_TRIALS + 2 * MAGNIFIED_PAIRS) > seconds:
        return None
    precision = np.dtype(widest) if widest else None
    scatters = [Scatter(output) for output in centre]
    unrounded = Trial(root, _RULES, text, precision, 0, 0)
    for legal in (unrounded, Flushing(root, _RULES, text, 0)):
        add_legal_outputs(scatters, _run(legal, inputs))
    # A compiler that narrowed the program narrowed the inputs too.
    given = inputs if precision is None else tuple(_narrowed(each, precision) for each in inputs)

    def trial(seed: int, scale: float) -> list[Array]:
        return _run(Trial(root, _RULES, text, precision, seed, scale), given)

    run_trials(scatters, trial, RANDOM_TRIALS, MAGNIFIED_PAIRS)
    roundings = [replace(each.rounding(), overflow=unrounded.overflow) for each in scatters]
    if machine.left_open:
        masks = _open_values(root, text, inputs, centre)
        roundings = [
            replace(rounding, undefined=mask, why_undefined=machine.left_open)
            for rounding, mask in zip(roundings, masks, strict=True)
        ]
    return [{name: _sendable(value) for name, value in vars(each).items()} for each in roundings]


def _sendable(value: Any) -> Any:
    """Return a numpy number as an array with no axes, since JSON would take it for a float."""
    return np.asarray(value) if isinstance(value, np.generic) else value


def _narrowed(array: Array, precision: Any) -> Array:
    is_wider = array.dtype.kind == "f" and array.itemsize > precision.itemsize
    with np.errstate(over="ignore"):
        return array.astype(precision).astype(array.dtype) if is_wider else array


def _open_values(root: Op, text: str, inputs: Arrays, centre: list[Array]) -> list[Array]:
    """Per output, the values that change when the implementation chooses otherwise."""
    masks = [np.zeros(widen(output).shape, bool) for output in centre]
    for alternative in range(1, ALTERNATIVES + 1):
        machine = Machine(root, _RULES, text, 0)
        machine.alternative, outputs = alternative, None
        with contextlib.suppress(Exception):  # a loop may not end, for one
            outputs = _run(machine, inputs)
        for index, usual in enumerate(centre):
            if outputs is None:
                masks[index] |= True
                continue
            other = outputs[index]
            differs = np.asarray((other != usual) & ((other == other) | (usual == usual)))
            masks[index] |= differs[..., None] if usual.dtype.kind == "c" else differs
    return masks


def _run(machine: Machine, inputs: Arrays) -> list[Array]:
    with np.errstate(all="ignore"):
        return list(map(np.asarray, machine.call("main", list(inputs))))
