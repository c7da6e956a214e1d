"""Measure what rounding, and undefined behaviour, can do to each of a model's output values."""

import math
import time
from dataclasses import replace

import numpy as np
import onnx

from kit.core.judging.op_classes import OpClass
from kit.core.judging.rounding import (
    MAGNIFICATION,
    Rounding,
    Scatter,
    add_legal_outputs,
    run_trials,
)
from kit.core.values.arrays import Array, Arrays, DType, narrowest, widen
from kit.formats.onnx.inlining import inlined
from kit.formats.onnx.randomness import random_outputs
from kit.formats.onnx.simulation.arithmetic import Arithmetic, Noisy, OverflowFinder, Strict
from kit.formats.onnx.simulation.choices import CHOICES, Chooser
from kit.formats.onnx.simulation.interpreter import Interpreter, Trial, Value, within_range
from kit.formats.onnx.simulation.operators import classes_of
from kit.formats.onnx.simulation.undefined import Freedom
from kit.formats.onnx.source import all_nodes, graph_inputs

RANDOM_TRIALS = 20
MAGNIFIED_PAIRS = 4
_LEGAL_EVALUATIONS = (Strict(), Strict("zero", in_order=False), Strict("normal", in_order=False))
_REORDERED_SUM = 1e-12  # how far the order of its terms moves a sum in f64


class _Model:
    def __init__(self, model: onnx.ModelProto, inputs: Arrays, widest: DType | None) -> None:
        model = inlined(model, convert_version=True)
        opsets = {each.domain: each.version for each in model.opset_import}
        opsets.setdefault("", opsets.get("ai.onnx", 1))
        self._interpreter, self._widest = Interpreter(model.graph, opsets), widest
        names = (value.name for value in graph_inputs(model.graph))
        self._inputs = dict(zip(names, map(Value.of, inputs), strict=True))

    def run(self, arithmetic: Arithmetic, chooser: Chooser | None = None) -> list[Array]:
        """Return the output tensors. The chooser learns what was left open on the way."""
        trial = Trial(arithmetic, self._widest, chooser or Chooser())
        outputs = []
        with np.errstate(all="ignore"):
            for value in self._interpreter.run(self._inputs, {}, trial):
                listed = value.data if isinstance(value.data, list) else [value.data]
                outputs += [self._stored(each, value.dtype) for each in listed if each is not None]
        return outputs

    def attempt(self, arithmetic: Arithmetic, chooser: Chooser | None = None) -> list[Array]:
        """The outputs, or none if an error that was added made an index or a shape invalid."""
        try:
            return self.run(arithmetic, chooser)
        except Exception:  # each evaluator has its own family of errors
            return []

    def _stored(self, data: Array, dtype: DType | None) -> Array:
        """A value too large for its declared type overflows when it is written out."""
        if dtype is None:
            return data
        return within_range(data, narrowest(dtype, self._widest) or dtype)


def measure_rounding(
    model: onnx.ModelProto, inputs: Arrays, widest: DType | None, seconds: float = math.inf
) -> list[Rounding] | None:
    """Return each output's rounding; None once the trials would plainly take over `seconds`."""
    runner = _Model(model, inputs, widest)
    usual, unrounded = Chooser(), OverflowFinder()
    centre = runner.run(unrounded, usual)
    scatters = [Scatter(output) for output in centre]

    # Whether any value crosses a step is luck, so trials of a quantised model make sure of it.
    is_quantised = any(OpClass.QUANTISING in classes_of(node.op_type) for node in all_nodes(model))
    scale, started = MAGNIFICATION if is_quantised else 1, time.monotonic()
    first = runner.attempt(Noisy(0, scale))
    if (time.monotonic() - started) * RANDOM_TRIALS > seconds:
        return None

    def trial(seed: int, size: float) -> list[Array]:
        return runner.attempt(Noisy(seed, size)) if seed else first

    run_trials(scatters, trial, RANDOM_TRIALS, MAGNIFIED_PAIRS, scale)
    for arithmetic in _LEGAL_EVALUATIONS:
        add_legal_outputs(scatters, runner.attempt(arithmetic))
    roundings = [replace(each.rounding(), overflow=unrounded.overflow) for each in scatters]

    roundings = _with_open_values(roundings, runner, Arithmetic(), usual, centre)
    # A NaN, a tie or a value out of range may arise only once results are rounded.
    rounded, usual = Strict(in_order=False), Chooser()
    if outputs := runner.attempt(rounded, usual):
        roundings = _with_open_values(roundings, runner, rounded, usual, outputs)
    for index, operator in random_outputs(model, inputs).items():
        everywhere = np.ones(roundings[index].error.shape, bool)
        why = f"{operator} gives random values"
        # Its scatter is no rounding, so a value inside it is undecided too.
        no_error = np.zeros(everywhere.shape)
        roundings[index] = replace(
            roundings[index], error=no_error, undefined=everywhere, why_undefined=why
        )
    return roundings


def find_undefined_behaviour(model: onnx.ModelProto, inputs: Arrays) -> str | None:
    """Return what excuses an error at run time. An open value does only if it can lead to one."""
    runner, rounded, usual = _Model(model, inputs, None), Strict(in_order=False), Chooser()
    finishes = bool(runner.attempt(rounded, usual))
    if trap := _trap(usual):
        return trap
    for number in range(1, CHOICES + 1) if usual.met and finishes else ():
        other = Chooser(number)
        if not runner.attempt(rounded, other) or _trap(other):
            return _cause(usual)
    return None


def _trap(chooser: Chooser) -> str | None:
    return next((what for what, undefined in chooser.met.items() if undefined.may_trap), None)


def _cause(chooser: Chooser) -> str:
    """The first thing that was left open. The sign of a zero seldom shows, so it comes last."""
    return min(chooser.met, key=lambda what: chooser.met[what].freedom is Freedom.SIGN_OF_ZERO)


def _with_open_values(
    roundings: list[Rounding],
    runner: _Model,
    arithmetic: Arithmetic,
    usual: Chooser,
    centre: list[Array],
) -> list[Rounding]:
    """Mark the values that change when an implementation chooses otherwise than in `centre`."""
    if not usual.met or len(centre) != len(roundings):
        return roundings
    why = f"ONNX leaves the result open where {_cause(usual)}"
    only_signs = all(each.freedom is Freedom.SIGN_OF_ZERO for each in usual.met.values())
    marked = list(roundings)
    for number in range(1, (2 if only_signs else CHOICES) + 1):
        outputs = runner.attempt(arithmetic, Chooser(number, usual))
        for index, (rounding, output) in enumerate(zip(marked, centre, strict=True)):
            mask = np.ones(rounding.error.shape, bool)
            has_shape = len(outputs) == len(centre) and outputs[index].shape == output.shape
            if has_shape and widen(output).shape == mask.shape:
                mask = _differs(outputs[index], output)
            if mask.any() or not has_shape:
                marked[index] = replace(
                    rounding,
                    undefined=mask if rounding.undefined is None else mask | rounding.undefined,
                    why_undefined=rounding.why_undefined or why,
                    shape_varies=rounding.shape_varies or not has_shape,
                )
    return marked


def _differs(one: Array, other: Array) -> Array:
    if one.dtype.kind in "iub":
        return np.asarray(one != other)
    return np.asarray(~np.isclose(widen(one), widen(other), _REORDERED_SUM, 0, equal_nan=True))
