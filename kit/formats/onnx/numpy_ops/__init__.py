"""onnx.reference, with the ops that it gets wrong or lacks.

It is the only reference when ONNX Runtime is under test, so each of its slips would be a false
`wrong`. Most come of its using an op's newest definition at every opset.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import onnx
from onnx.reference import ReferenceEvaluator
from onnx.reference.op_run import OpRun

from kit.formats.onnx.numpy_ops import contrib, corrections, older, pooling


def evaluator(model: onnx.ModelProto) -> ReferenceEvaluator:
    opset = next((o.version for o in model.opset_import if o.domain in ("", "ai.onnx")), 0)
    return ReferenceEvaluator(model, new_ops=list(_ops_at(opset)))


@cache
def _ops_at(opset: int) -> tuple[type[OpRun], ...]:
    standard = {name: run for name, (opsets, run) in older.OPS.items() if opset in opsets}
    return (
        *(
            _as_op("", name, run)
            for name, run in (standard | contrib.IN_THE_STANDARD_DOMAIN).items()
        ),
        *(_as_op(contrib.DOMAIN, name, run) for name, run in contrib.OPS.items()),
        *corrections.OPS,
        *pooling.OPS,
    )


def _as_op(domain: str, name: str, function: Callable[..., Any]) -> type[OpRun]:
    """The function gets the node's inputs, and those attributes that the node spells out."""

    def run(self: OpRun, *inputs: Any, **attributes: Any) -> tuple[Any, ...]:
        if any(self.output[1:]):
            raise NotImplementedError(f"only the first output of {name} can be evaluated")
        return (function(*inputs, **attributes),)

    return type(name, (OpRun,), {"op_domain": domain, "op_schema": None, "_run": run})
