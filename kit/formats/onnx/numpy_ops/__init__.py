"""onnx.reference, with the ops that it gets wrong or lacks.

It is the only reference when ONNX Runtime is under test, so each of its slips would be a false
`wrong`. Most come of its using an op's newest definition at every opset.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import cache, partial
from typing import Any

import numpy as np
import onnx
from onnx.reference import ReferenceEvaluator
from onnx.reference.op_run import OpRun
from onnx.reference.ops import load_op

from kit.core.values.arrays import Array
from kit.formats.onnx.inlining import inlined
from kit.formats.onnx.numpy_ops import adjustments, contrib, corrections, older, pooling, sampling


class _Evaluator(ReferenceEvaluator):
    """ONNX's reference evaluator, with the kit's corrections.

    onnx.reference makes one of its own class for each subgraph and function, at its opset.
    """

    def _init(self) -> None:
        opset = self.opsets_.setdefault("", self.opsets_.get("ai.onnx", 1))
        self.new_ops_ = {(op.op_domain, op.__name__): op for op in _ops_at(opset)}
        super()._init()


def evaluator(model: onnx.ModelProto) -> ReferenceEvaluator:
    """Return onnx.reference for the model, with the corrections."""
    # Its own calls drop attributes that are passed on, and need functions in order of use.
    return _Evaluator(inlined(model))


def first_output(
    op: str, opset: int, inputs: Sequence[Any], attributes: Iterable[onnx.AttributeProto]
) -> Array:
    """Evaluate one op. An input that is left out is None."""
    names = ["" if each is None else f"x{n}" for n, each in enumerate(inputs)]
    node = onnx.helper.make_node(op, names, ["y"])
    node.attribute.extend(attributes)
    graph = onnx.helper.make_graph([node], op, [], [onnx.helper.make_empty_tensor_value_info("y")])
    feed = dict(zip(names, inputs, strict=True))
    return np.asarray(next(iter(_Evaluator(graph, {"": opset}).run(None, feed))))


@cache
def _ops_at(opset: int) -> tuple[type[OpRun], ...]:
    standard = {name: run for name, (opsets, run) in older.OPS.items() if opset in opsets}
    return (
        *(
            _as_op("", name, run)
            for name, run in (standard | contrib.IN_THE_STANDARD_DOMAIN).items()
        ),
        *(_as_op(contrib.DOMAIN, name, run) for name, run in contrib.OPS.items()),
        *(
            _adjusted(name, opset, adjust)
            for name, (since, adjust) in adjustments.OPS.items()
            if since <= opset
        ),
        *corrections.OPS,
        *pooling.OPS,
        *sampling.OPS,
    )


def _adjusted(name: str, opset: int, adjust: Callable[..., Any]) -> type[OpRun]:
    base = load_op("", name, opset)
    # A class such as QuantizeLinear_10 takes only the attributes of that opset.
    version = base.__name__.partition("_")[2] or onnx.defs.onnx_opset_version()
    schema = onnx.defs.get_schema(name, int(version))

    def run(self: OpRun, *inputs: Any, **attributes: Any) -> Any:
        return adjust(partial(base._run, self), *inputs, **attributes)  # noqa: SLF001

    return type(name, (base,), {"op_schema": schema, "_run": run})


def _as_op(domain: str, name: str, function: Callable[..., Any]) -> type[OpRun]:
    """Wrap a function as an op of onnx.reference.

    The function gets the node's inputs, and those attributes that the node spells out.
    """

    def run(self: OpRun, *inputs: Any, **attributes: Any) -> tuple[Any, ...]:
        if any(self.output[1:]):
            raise NotImplementedError(f"only the first output of {name} can be evaluated")
        return (function(*inputs, **attributes),)

    return type(name, (OpRun,), {"op_domain": domain, "op_schema": None, "_run": run})
