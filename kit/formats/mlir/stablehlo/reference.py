"""The default reference for StableHLO: two interpreters, and no compiler.

The kit's runs on numpy, and is asked first. StableHLO's own is slow, rounds after every term of a
sum, and does not order NaN. It gives the second opinion where those do not matter.
"""

import contextlib
import functools
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from kit.core.errors import Failure, Unsupported, Untested
from kit.core.judging.reference import NoReference, Reference
from kit.core.judging.rounding import Rounding
from kit.core.options import Options
from kit.core.values.arrays import Array, Arrays, DType
from kit.execution.environments import kits_environment
from kit.execution.job import Job
from kit.execution.workers import Worker
from kit.formats.mlir.bindings import Bindings
from kit.formats.mlir.interpreter.attributes import constant
from kit.formats.mlir.stablehlo import jaxlib

THEIRS = "StableHLO's reference interpreter"
OURS = "the kit's StableHLO interpreter"
STAGE = "the reference"
MOST_WORK = 30_000  # elements and terms for StableHLO's interpreter: about a second
FALLBACK_SECONDS = 10.0  # for it, when the work is unknown
_REMEDY = "give expected values or a reference"


def reference(
    source: bytes, function: str | None, inputs: Arrays, limits: Options, second_opinion: bool
) -> Reference | NoReference:
    """Return the result of the kit's interpreter or, for an op that it lacks, of StableHLO's."""
    try:
        ours = _call("evaluate", source, function, inputs, limits)
    except Failure as failure:
        return without_reference(failure)
    if "unknown" in ours:
        brief = limits.changed(timeout=min(limits.timeout, FALLBACK_SECONDS))
        if theirs := _by_stablehlo(source, function, inputs, brief):
            return Reference(theirs, THEIRS)
        return NoReference(f"there is no reference ({ours['unknown']}); {_REMEDY}")
    own = Reference(tuple(ours["outputs"]), OURS)
    suits_theirs = ours["work"] <= MOST_WORK and ours["suits_theirs"] and not ours["left_open"]
    if (
        second_opinion
        and suits_theirs
        and (theirs := _by_stablehlo(source, function, inputs, limits))
    ):
        return replace(own, second_opinion=Reference(theirs, THEIRS))
    return own


def without_reference(failure: Failure) -> NoReference:
    return NoReference(f"there is no reference ({failure}); {_REMEDY}")


def rounding(
    source: bytes, function: str | None, inputs: Arrays, precision: DType | None, limits: Options
) -> list[Rounding] | None:
    """Return each output's rounding; None if the kit's interpreter cannot tell, or not in time."""
    request = {"widest": precision.name if precision else None, "seconds": limits.timeout}
    try:
        found = _call("measure_rounding", source, function, inputs, limits, **request)
    except Failure:
        return None
    return None if found is None else [Rounding(**fields) for fields in found]


def may_trap(source: bytes, function: str | None, inputs: Arrays, limits: Options) -> str | None:
    """What excuses a failure at run time, if anything. A value that is left open does not."""
    with contextlib.suppress(Failure):
        return _call("evaluate", source, function, inputs, limits).get("may_trap") or None
    return None


def interpret(source: bytes, function: str | None, inputs: Arrays, limits: Options) -> Arrays:
    """Evaluate with the kit's interpreter alone, which also knows MHLO. Raises `Untested`."""
    try:
        found = _call("evaluate", source, function, inputs, limits)
    except Failure as failure:
        raise Unsupported(f"the interpreter gave no result: {failure}") from failure
    if "unknown" in found:
        raise Unsupported(found["unknown"])
    return tuple(found["outputs"])


def bindings(limits: Options) -> Bindings:
    try:
        return Bindings(jaxlib.environment(), jaxlib.BINDINGS, limits)
    except Untested as failure:
        raise Untested(f"StableHLO's interpreter comes with jaxlib, and {failure}") from failure


def _by_stablehlo(
    source: bytes, function: str | None, inputs: Arrays, limits: Options
) -> Arrays | None:
    request = {"source": source, "name": function, "shapes": [each.shape for each in inputs]}
    try:
        values = list(map(_as_attribute, inputs))
        printed = bindings(limits).call("interpret_stablehlo", **request, inputs=values)
        return tuple(constant(each, "") for each in printed)
    except Failure:  # it ends the process at an op that it does not know
        return None


def _as_attribute(array: Array) -> str:
    if not array.size:
        return "dense<>"
    if array.dtype == np.bool_:  # releases differ in how they pack these
        return f"dense<{str(array.tolist()).lower()}>"
    return f'dense<"0x{array.tobytes().hex()}">'


def _call(
    request: str, source: bytes, function: str | None, inputs: Arrays, limits: Options, **more: Any
) -> Any:
    exported = _exported(source, function, tuple(each.shape for each in inputs), limits)
    worker = Worker(kits_environment(STAGE), Path(__file__).with_name("evaluate.py"))
    with Job(limits) as job:
        return worker.call(job, request, stage=STAGE, inputs=inputs, **exported, **more)


@functools.lru_cache(maxsize=2)
def _exported(
    source: bytes, function: str | None, shapes: tuple[tuple[int, ...], ...], limits: Options
) -> Any:
    return bindings(limits).call("export_stablehlo", source=source, name=function, shapes=shapes)
