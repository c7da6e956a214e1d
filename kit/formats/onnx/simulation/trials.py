"""Measure what rounding, and undefined behaviour, can do to each of a model's output values."""

import math
import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import ml_dtypes
import numpy as np
import onnx
import onnx.inliner

from kit.core.judging.rounding import MAGNIFICATION, Rounding, Scatter
from kit.core.values.arrays import Array, Arrays, DType, is_inexact, narrowest, widen
from kit.formats.onnx.randomness import random_outputs
from kit.formats.onnx.simulation.arithmetic import Arithmetic, FillsUndefined, Noisy, Strict
from kit.formats.onnx.simulation.interpreter import Interpreter, Trial, Value
from kit.formats.onnx.simulation.operators import QUANTISES
from kit.formats.onnx.source import all_nodes, graph_inputs

RANDOM_TRIALS = 20
# Magnified trials come in opposite pairs, so that a value beside a threshold is pushed over it.
MAGNIFIED_PAIRS = 4
_LEGAL_EVALUATIONS = (Strict(), Strict("zero", in_order=False), Strict("normal", in_order=False))


class _Model:
    def __init__(self, model: onnx.ModelProto, inputs: Arrays, widest: DType | None) -> None:
        if model.functions:
            model = onnx.inliner.inline_local_functions(model, convert_version=True)
        opsets = {each.domain: each.version for each in model.opset_import}
        opsets.setdefault("", opsets.get("ai.onnx", 1))
        self._interpreter, self._widest = Interpreter(model.graph, opsets), widest
        names = (value.name for value in graph_inputs(model.graph))
        self._inputs = dict(zip(names, map(Value.of, inputs), strict=True))

    def run(self, arithmetic: Arithmetic) -> tuple[list[Array], str | None]:
        """The output tensors, and the first undefined behaviour on the way."""
        trial = Trial(arithmetic, self._widest)
        outputs = []
        with np.errstate(all="ignore"):
            for value in self._interpreter.run(self._inputs, {}, trial):
                listed = value.data if isinstance(value.data, list) else [value.data]
                outputs += [self._stored(each, value.dtype) for each in listed if each is not None]
        return outputs, trial.undefined_behaviour

    def attempt(self, arithmetic: Arithmetic) -> list[Array]:
        """The outputs, or none if an error that was added made an index or a shape invalid."""
        try:
            return self.run(arithmetic)[0]
        except Exception:  # each evaluator has its own family of errors
            return []

    def _stored(self, data: Array, dtype: DType | None) -> Array:
        """A value too large for its declared type overflows when it is written out."""
        if dtype is None:
            return data
        narrow = data.astype(narrowest(dtype, self._widest))
        return np.where(np.isfinite(narrow), data, narrow.astype(np.float64))


def measure_rounding(
    model: onnx.ModelProto, inputs: Arrays, widest: DType | None, seconds: float = math.inf
) -> list[Rounding] | None:
    """None as soon as it is plain that the trials would take longer than `seconds`."""
    runner = _Model(model, inputs, widest)
    centre, undefined_behaviour = runner.run(Arithmetic())
    scatters = [Scatter(output) for output in centre]

    def add(record: Callable[[Scatter, Array], None], arithmetic: Arithmetic) -> None:
        for scatter, output in zip(scatters, runner.attempt(arithmetic), strict=False):
            record(scatter, output)

    # Whether any value crosses a step is luck, so trials of a quantised model make sure of it.
    is_quantised = any(node.op_type in QUANTISES for node in all_nodes(model))
    for seed in range(RANDOM_TRIALS):
        started = time.monotonic()
        add(Scatter.add_random, Noisy(seed, MAGNIFICATION if is_quantised else 1))
        if seed == 0 and (time.monotonic() - started) * RANDOM_TRIALS > seconds:
            return None
    for arithmetic in _LEGAL_EVALUATIONS:
        add(Scatter.add_legal, arithmetic)
    for seed in range(RANDOM_TRIALS, RANDOM_TRIALS + MAGNIFIED_PAIRS):
        for sign in (1, -1):
            add(Scatter.add_magnified, Noisy(seed, sign * MAGNIFICATION))
    roundings = [scatter.rounding() for scatter in scatters]

    if undefined_behaviour:
        why = f"these inputs lead to undefined behaviour, in that {undefined_behaviour}"
        for index, mask in enumerate(_reached_by_undefined(runner, centre)):
            roundings[index] = replace(roundings[index], undefined=mask, why_undefined=why)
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
    return _Model(model, inputs, None).run(Strict(in_order=False))[1]


def _reached_by_undefined(runner: _Model, centre: list[Array]) -> list[Array]:
    """Per output, the values that change with the choice of what an undefined result is."""

    def limits(dtype: DType) -> tuple[Any, Any]:
        if dtype.kind == "b":
            return False, True
        info = ml_dtypes.finfo(dtype) if is_inexact(dtype) else ml_dtypes.iinfo(dtype)
        return info.min, info.max

    choices: list[Callable[[DType], float]] = [
        lambda dtype: limits(dtype)[0],
        lambda dtype: limits(dtype)[1],
        lambda dtype: 1,
    ]
    masks = [np.zeros(widen(output).shape, bool) for output in centre]
    for choose in choices:
        outputs = runner.attempt(FillsUndefined(choose))
        for index, mask in enumerate(masks):
            if index < len(outputs) and outputs[index].shape == centre[index].shape:
                sides = widen(outputs[index]), widen(centre[index])
                mask |= ~np.isclose(*sides, rtol=0, atol=0, equal_nan=True)
            else:
                mask[...] = True
    return masks
