"""Evaluate a model without a compiler. It happens in a worker, since an evaluator can crash."""

from pathlib import Path
from typing import Any

from kit.core.errors import Failure, Untested, Verdict
from kit.core.judging.reference import NoReference, Reference
from kit.core.judging.rounding import Rounding
from kit.core.options import Options
from kit.core.values.arrays import Arrays, DType
from kit.execution.environments import kits_environment
from kit.execution.job import Job
from kit.execution.workers import Worker

STAGE = "the reference"
EVALUATORS = ("onnxruntime", "onnx.reference")  # in order of preference
Evaluators = tuple[str, ...]


def reference(
    source: bytes, inputs: Arrays, limits: Options, second_opinion: bool, evaluators: Evaluators
) -> Reference | NoReference:
    """The outputs of the first evaluator that has any."""
    try:
        found = _call(
            "evaluate", limits, evaluators, source=source, inputs=inputs, both=second_opinion
        )
    except Untested:
        raise
    except Failure as failure:
        return NoReference(f"there is no reference ({failure.message})")
    problems = [f"{origin}: {problem}" for origin, problem in found["problems"].items()]
    if not found["outputs"]:
        if found["refused_inputs"]:
            return NoReference("; ".join(problems), refused_inputs=True)
        why = f"there is no reference ({'; '.join(problems)})"
        if left_out := [name for name in EVALUATORS if name not in evaluators]:
            why += (
                f", and {left_out[0]} cannot judge itself; give expected values, "
                "or compare with --reference=--opt-level=O0"
            )
        return NoReference(why)
    (origin, outputs), *others = found["outputs"].items()
    notes: tuple[str, ...] = ()
    if problem := found["problems"].get("onnxruntime"):
        notes = (f"the reference is {origin}, because onnxruntime gave no result ({problem})",)
    second = Reference(tuple(others[0][1]), others[0][0]) if others else None
    return Reference(tuple(outputs), origin, notes, second_opinion=second)


def rounding(
    source: bytes, inputs: Arrays, precision: DType | None, limits: Options, evaluators: Evaluators
) -> list[Rounding] | None:
    """None if the model has an operator that no evaluator knows."""
    widest = precision.name if precision is not None else None
    try:
        found = _call(
            "measure_rounding",
            limits,
            evaluators,
            source=source,
            inputs=inputs,
            widest=widest,
            seconds=limits.timeout,
        )
    except Untested:
        raise
    except Failure:
        return None
    if found is None:
        raise Untested(
            f"measuring the rounding would take over {limits.timeout:g} s; raise --timeout"
        )
    return [Rounding(**fields) for fields in found]


def undefined_behaviour(
    source: bytes, inputs: Arrays, limits: Options, evaluators: Evaluators
) -> str | None:
    try:
        found: str | None = _call(
            "find_undefined_behaviour", limits, evaluators, source=source, inputs=inputs
        )
    except Failure:
        return None
    return found


def _call(function: str, limits: Options, evaluators: Evaluators, **arguments: Any) -> Any:
    worker = Worker(kits_environment(STAGE), Path(__file__).with_name("evaluate.py"))
    with Job(limits) as job:
        try:
            return worker.call(job, function, stage=STAGE, evaluators=evaluators, **arguments)
        except Failure as failure:
            if failure.verdict == Verdict.TIMEOUT:
                raise Untested(f"{failure.message}; raise --timeout") from failure
            raise
