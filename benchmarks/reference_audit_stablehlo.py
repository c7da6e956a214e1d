"""The audit's StableHLO programs, which XLA runs against the kit's interpreter."""

import atexit
import importlib
import os
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from typing import Any

import jax
import numpy as np
import stablehlo_programs as programs
from jaxlib import xla_client
from jaxlib.mlir.dialects import stablehlo
from reference_audit import NO_REFERENCE, NOT_RUN, SECONDS_FOR_ONE, Finding, Subject, compared

import kit
from kit.core.judging.rounding import Rounding
from kit.core.values.arrays import Arrays
from kit.formats.mlir.stablehlo import evaluate, jaxlib

OTHERS = ("iree@3.14.0",)
DRAWN_FOR_AN_OPERATOR = 30
OPERATORS = sorted(
    {
        each.OPERATION_NAME.removeprefix("stablehlo.")
        for each in vars(stablehlo).values()
        if isinstance(getattr(each, "OPERATION_NAME", None), str)
    }
    - {"return"}
)


def subjects(operators: Sequence[str]) -> Iterator[Subject]:
    for op, how, text, kinds in programs.elementwise():
        for edges in (False, True) if op in (operators or OPERATORS) else ():
            random = np.random.default_rng(0)
            inputs = tuple(programs.values(random, kind, edges) for kind in kinds)
            yield Subject(op, how, "edges" if edges else "small values", text.encode(), inputs)
    for op in sorted(programs.DRAWS.keys() & set(operators or OPERATORS)):
        for seed in range(DRAWN_FOR_AN_OPERATOR):
            text, inputs = programs.drawn(op, seed)
            assert f"stablehlo.{op}" in text or any(not each.size for each in inputs), text
            yield Subject(op, f"seed {seed}", "drawn", text.encode(), inputs)


def examine(subject: Subject) -> Finding:
    shapes = [each.shape for each in subject.inputs]
    request = _bindings().export_stablehlo(subject.source, None, shapes) | {
        "inputs": subject.inputs
    }
    try:
        theirs = by_xla(subject.source, subject.inputs)
    except jax.errors.JaxRuntimeError as error:
        return Finding(NOT_RUN, str(error))
    if "unknown" in (ours := evaluate.evaluate(**request)):
        return Finding(NO_REFERENCE, ours["unknown"])

    def rounding() -> Any:
        found = evaluate.measure_rounding(**request, widest=None, seconds=SECONDS_FOR_ONE)
        return [Rounding(**fields) for fields in found] if found else [None] * len(theirs)

    return compared(tuple(ours["outputs"]), theirs, rounding)


def program(subject: Subject) -> kit.Program:
    return kit.Program.from_mlir(subject.source.decode(), inputs=list(subject.inputs))


def by_xla(source: bytes, inputs: Arrays) -> Arrays:
    with jax.enable_x64():
        results = _compiled(source).execute_sharded(list(map(jax.device_put, inputs)))
        return tuple(np.array(each) for [each] in results.disassemble_into_single_device_arrays())


@lru_cache(maxsize=1)
def _compiled(source: bytes) -> Any:
    device = jax.devices("cpu")[0]
    devices = xla_client.DeviceList((device,))
    return device.client.compile_and_load(source, devices, xla_client.CompileOptions())


@cache
def _bindings() -> Any:
    """Return the worker's module, loaded in this process to save a request for each program."""
    os.environ["KIT_MLIR_PACKAGE"] = jaxlib.BINDINGS
    bindings = importlib.import_module("kit.formats.mlir.worker.stablehlo")
    for entered in (bindings.ir.Context.current, bindings.ir.Location.current):
        atexit.register(entered.__exit__, None, None, None)  # or Python crashes as it ends
    return bindings
