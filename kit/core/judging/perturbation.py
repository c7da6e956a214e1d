"""Estimate rounding for a program that can only be run whole, by disturbing its inputs.

Disturbing an input's last bits changes every rounding after it, so the scatter of an output shows
both how much that value cancels and how much error the program makes on the way to it.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from kit.core.judging.dataflow import Dataflow
from kit.core.judging.rounding import (
    POSSIBLE_DEVIATIONS,
    Rounding,
    Scatter,
    epsilon,
    is_round_number,
    relative_deviation,
    run_trials,
)
from kit.core.values.arrays import Array, Arrays, DType, is_inexact, narrowest, widen

RANDOM_TRIALS = 10
MAGNIFIED_PAIRS = 3
REPEATS = 3  # runs on the same inputs, to tell a race from rounding
WEIGHTS_ERROR = 1e-4  # of an output's largest value: what rounding may do where no input reaches

# Gives the outputs for some inputs, or None if the program fails on them.
Evaluate = Callable[[Arrays], Arrays | None]


def estimate_rounding(
    evaluate: Evaluate,
    inputs: Arrays,
    outputs: Arrays,
    dataflows: Sequence[Dataflow],
    widest: DType | None = None,
    in_framework: Arrays | None = None,
) -> list[Rounding]:
    """Return each output's rounding, given what `evaluate` made of `inputs`.

    No float is wider than `widest`. `in_framework` is how far each output moved with
    `last_bit_deviation` in the framework that the program came from. Where that tells all, the
    program is not run again.
    """
    if in_framework is not None and len(in_framework) != len(outputs):
        in_framework = None
    if widest is not None:
        dataflows = [_narrowed(dataflow, widest) for dataflow in dataflows]
    groups = defaultdict(list)
    known = [np.zeros(widen(output).shape) for output in outputs]
    for index, dataflow in enumerate(dataflows):
        is_known = in_framework is not None and in_framework[index].shape == known[index].shape
        disturbed_type = narrowest(*(inputs[n].dtype for n in dataflow.inputs if inputs[n].size))
        has_float_input = disturbed_type is not None
        # The framework's trials broke exact ties too, which have one right answer.
        if in_framework is not None and is_known and not (dataflow.jumps and has_float_input):
            known[index] = in_framework[index]
        if dataflow.precision is None:
            continue
        deviation = relative_deviation(dataflow.precision, dataflow.terms, is_function=True)
        if is_known and not dataflow.jumps and disturbed_type in (None, dataflow.precision):
            known[index] = known[index] * max(1, deviation / last_bit_deviation(dataflow.precision))
        elif has_float_input:
            groups[deviation, dataflow.jumps].append(index)

    scatters = [Scatter(output) for output in outputs]

    def trial(members: list[int], deviation: float, jumps: bool, seed: int, scale: float) -> Arrays:
        disturbed = {position for index in members for position in dataflows[index].inputs}
        results = evaluate(disturb(inputs, disturbed, scale * deviation, seed, jumps))
        return tuple(results[index] for index in members) if results else ()

    for (deviation, jumps), members in groups.items():
        of_group = partial(trial, members, deviation, jumps)
        run_trials([scatters[n] for n in members], of_group, RANDOM_TRIALS, MAGNIFIED_PAIRS)
    repeatable = _repeatable(evaluate, inputs, outputs) if groups else [True] * len(outputs)
    # From outside, the error inside is only partly seen, so all that is possible is allowed.
    measured = [scatter.rounding(POSSIBLE_DEVIATIONS) for scatter in scatters]
    sides = zip(measured, known, repeatable, outputs, dataflows, strict=True)
    return [_with_static_bounds(*side, inputs) for side in sides]


def last_bit_deviation(dtype: DType) -> float:
    return relative_deviation(dtype, terms=4)


def disturb(
    inputs: Arrays, positions: Collection[int], deviation: float, seed: int, keep_ties: bool = False
) -> Arrays:
    """The inputs, with a random relative error on the floats among those at `positions`."""
    random = np.random.default_rng(seed)
    disturbed = list(inputs)
    for position in sorted(positions):
        array = inputs[position]
        if not is_inexact(array.dtype):
            continue
        error = deviation * random.standard_normal(array.shape)
        if keep_ties and array.dtype.kind != "c":
            # Any f32 fits in half of an f64's bits, and is no round number for that.
            dtype = np.dtype("float32") if array.dtype == np.float64 else array.dtype
            error = np.where(is_round_number(array, dtype), 0, error)
        wide = array.astype(np.complex128 if array.dtype.kind == "c" else np.float64)
        with np.errstate(all="ignore"):
            moved = np.asarray(wide * (1 + error)).astype(array.dtype)
        disturbed[position] = np.where(np.isfinite(moved), moved, array)
    return tuple(disturbed)


def _narrowed(dataflow: Dataflow, widest: DType) -> Dataflow:
    return replace(dataflow, precision=narrowest(dataflow.precision, widest))


def _repeatable(evaluate: Evaluate, inputs: Arrays, outputs: Arrays) -> list[Array | bool]:
    """Per output, the values that come out the same on every run."""
    masks: list[Array | bool] = [True] * len(outputs)
    for _ in range(REPEATS):
        for index, again in enumerate(evaluate(inputs) or ()):
            if again.shape == outputs[index].shape:
                sides = widen(again), widen(outputs[index])
                masks[index] &= np.isclose(*sides, rtol=0, atol=0, equal_nan=True)
    return masks


def _with_static_bounds(
    measured: Rounding,
    known: Array,
    repeatable: Array | bool,
    output: Array,
    dataflow: Dataflow,
    inputs: Arrays,
) -> Rounding:
    """Add what disturbing the inputs cannot show, and drop what it showed of a race."""
    error = np.maximum(known, np.where(repeatable, measured.error, 0))
    rounding = Rounding(error, shape_varies=measured.shape_varies)
    if dataflow.precision is None:
        return rounding
    size = np.nan_to_num(np.abs(widen(output)), posinf=0)
    floats = [widen(inputs[i]) for i in dataflow.inputs if is_inexact(inputs[i].dtype)]
    # The last place of a number near 1, or of the inputs if they are all smaller than that.
    scale = min(1, max((np.abs(np.nan_to_num(x)).max(initial=0) for x in floats), default=1))
    near_one = POSSIBLE_DEVIATIONS * relative_deviation(dataflow.precision, is_function=True)
    doubts = {}
    if is_inexact(output.dtype):
        error = error + POSSIBLE_DEVIATIONS * size * relative_deviation(
            dataflow.precision, dataflow.terms
        )
        if dataflow.has_absolute_error:
            error = error + near_one
        elif dataflow.cancels:
            doubts["a value that cancels may be off by that much"] = near_one * scale + 0 * size
        worst_sum = dataflow.terms * epsilon(dataflow.precision) / 4
        doubts[f"a sum of {dataflow.terms} terms may be off by that much"] = worst_sum * size
        if not floats:
            share = max(WEIGHTS_ERROR, POSSIBLE_DEVIATIONS * epsilon(dataflow.precision))
            why = "no float input reaches this output, so its rounding cannot be measured"
            doubts[why] = share * size.max(initial=0) + 0 * size
    if measured.undecided_error is not None:
        doubts[measured.why_undecided] = np.where(repeatable, measured.undecided_error, 0)
    if not doubts:
        return replace(rounding, error=error)
    why = max(doubts, key=lambda each: float(np.max(doubts[each] - error, initial=-np.inf)))
    advice = "; give --rtol and --atol to decide"
    undecided = error + np.maximum.reduce(list(doubts.values()))
    return replace(rounding, error=error, undecided_error=undecided, why_undecided=why + advice)
