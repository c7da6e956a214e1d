"""Rules for branches and loops, whose bodies are a few ops that are defined for any float."""

import numpy as np
import onnx
from onnx import helper

from kit.formats.onnx.generator.builder import Builder, Tensor
from kit.formats.onnx.generator.rule import Rules

RULES = Rules()
RESULT = -1  # the tensor must suit what the operator returns


def _node(b: Builder, operands: list[str], result: str) -> onnx.NodeProto:
    if b.chance(0.4):
        return helper.make_node(b.pick("Identity", "Neg", "Abs"), [b.pick(*operands)], [result])
    both = [b.pick(*operands), b.pick(*operands)]
    return helper.make_node(b.pick("Add", "Sub", "Mul"), both, [result])


def _like(b: Builder, x: Tensor, name: str) -> onnx.ValueInfoProto:
    shape = [None] * x.rank if b.style.dynamic else x.shape
    return helper.make_tensor_value_info(name, x.element_type, shape)


def _scalar(name: str, element_type: int) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, element_type, [])


@RULES.of("If", weight=0.7, floats_only=True, operand=RESULT)
def branch(b: Builder, op: str, x: Tensor) -> Tensor:
    operands, branches = [x.name, b.operand(x.shape, x.dtype).name], {}
    for side in ("then", "else"):
        result = f"{side}{len(b.nodes)}"
        body = helper.make_graph([_node(b, operands, result)], side, [], [_like(b, x, result)])
        branches[f"{side}_branch"] = body
    return b.add(op, b.either(np.array(b.chance(0.5)), 0.2), **branches)


@RULES.of("Loop", weight=0.7, floats_only=True, operand=RESULT)
def loop(b: Builder, op: str, x: Tensor) -> list[Tensor]:
    carried = [x, b.operand(x.shape, x.dtype)][: b.pick(1, 2)]
    prefix = f"loop{len(b.nodes)}"
    before, after = ([f"{prefix}_{when}{n}" for n in range(len(carried))] for when in ("in", "out"))
    count, go_on, goes_on = (f"{prefix}_{name}" for name in ("count", "go_on", "goes_on"))
    nodes = [helper.make_node("Identity", [go_on], [goes_on])]
    nodes += [_node(b, before, result) for result in after]
    counters = [_scalar(count, onnx.TensorProto.INT64), _scalar(go_on, onnx.TensorProto.BOOL)]
    body = helper.make_graph(
        nodes,
        "body",
        [*counters, *(_like(b, x, name) for name in before)],
        [_scalar(goes_on, onnx.TensorProto.BOOL), *(_like(b, x, name) for name in after)],
    )
    trips = b.either(np.array(b.pick(0, 1, 2, 3), np.int64))
    return b.add_many(op, len(carried), trips, b.constant(True), *carried, body=body)
