"""The ops that the kit corrects or adds, against ONNX Runtime's kernels, on drawn attributes."""

from random import Random

import numpy as np
import pytest
from onnx import helper

from kit.formats.onnx.simulation.kernels import EVALUATORS, one_node_model, type_proto

DRAWS = 25


def floats(random, *shape):
    return np.random.default_rng(random.getrandbits(32)).standard_normal(shape, "f4") * 2


def numbers(random, low, high, count=2):
    return [random.randint(low, high) for _ in range(count)]


def image(random, channels=2):
    return floats(random, 1, channels, *numbers(random, 5, 7))


def pooling(random, op):
    given = {"kernel_shape": numbers(random, 2, 3), "strides": numbers(random, 1, 2)}
    if random.random() < 0.3:
        given["auto_pad"] = random.choice(["SAME_UPPER", "SAME_LOWER", "VALID"])
    else:
        given |= {"pads": numbers(random, 0, 1, 4), "dilations": numbers(random, 1, 2)}
        given["ceil_mode"] = random.randint(0, 1)
    extra = {"AveragePool": "count_include_pad", "MaxPool": "storage_order"}.get(op)
    given |= {extra: random.randint(0, 1)} if extra else {"p": random.randint(1, 3)}
    return 19, [image(random)], given


def grid_sample(random, op):
    given = {
        "mode": random.choice(["nearest", "linear", "cubic"]),
        "padding_mode": random.choice(["zeros", "border", "reflection"]),
        "align_corners": random.randint(0, 1),
    }
    return 20, [image(random), floats(random, 1, 3, 3, 2) / 2], given


def conv_transpose(random, op):
    given = {"group": random.randint(1, 2), "strides": numbers(random, 1, 2)}
    given |= {"pads": numbers(random, 0, 1, 4), "dilations": numbers(random, 1, 2)}
    return (
        11,
        [image(random, 4), floats(random, 4, 2, 2, 3), floats(random, 2 * given["group"])],
        given,
    )


def quantize(random, op):
    x = floats(random, 2, 3) * random.choice([np.float32(50), np.float32(1e12)])
    zero = np.array(numbers(random, 0, 9, 3), random.choice(["i1", "u1"]))
    x = x.clip(0, 99).astype(zero.dtype) if op == "DequantizeLinear" else x
    return random.choice([13, 19, 21]), [x, np.float32([0.5, 1, 4]), zero], {}


def resize(random, op):
    opset, scales = random.choice([10, 13, 19]), np.float32([1, 1, random.choice([1.5, 2, 3]), 2])
    inputs = [image(random), scales] if opset == 10 else [image(random), None, scales]
    return opset, inputs, {"mode": random.choice(["nearest", "linear"])}


def slicing(random, op):
    spans = [numbers(random, -9, 9) for _ in range(2)]
    steps = [random.choice([-2, -1, 1, 2]) for _ in range(2)]
    return 13, [image(random), *np.int64([*spans, [2, -1], steps])], {}


def clip(random, op):
    bounds = [random.choice([None, np.asarray(floats(random))]) for _ in range(2)]
    return 13, [image(random), *bounds], {}


def over_rows(random, op):
    return 11, [image(random)], {"axis": random.randint(-3, 3)}


def batch_normalization(random, op):
    statistics = [np.abs(floats(random, 2)) for _ in range(4)]
    return random.choice([9, 15]), [image(random), *statistics], {"epsilon": random.random()}


def one_hot(random, op):
    indices = floats(random, 2, 3).clip(-3, 3)
    return 11, [indices, np.float32([4.5]), floats(random, 2)], {"axis": random.randint(-3, 2)}


def fused_matmul(random, op):
    given = {name: random.randint(0, 1) for name in ("transA", "transB")}
    return 17, [floats(random, 2, 3, 3), floats(random, 2, 3, 3)], given | {"alpha": 0.5}


def gelu(random, op):
    return 17, [image(random)], {}


DRAWN_BY = {
    **dict.fromkeys(("MaxPool", "AveragePool", "LpPool"), pooling),
    **dict.fromkeys(("QuantizeLinear", "DequantizeLinear"), quantize),
    **dict.fromkeys(("Softmax", "LogSoftmax", "Hardmax"), over_rows),
    **{"GridSample": grid_sample, "ConvTranspose": conv_transpose, "Resize": resize},
    **{"Slice": slicing, "Clip": clip, "BatchNormalization": batch_normalization},
    **{"OneHot": one_hot, "com.microsoft.FusedMatMul": fused_matmul},
    **{f"com.microsoft.{name}Gelu": gelu for name in ("", "Fast", "Quick")},
}


@pytest.mark.parametrize("name", DRAWN_BY)
def test_an_op_gives_what_onnx_runtime_gives(name):
    domain, _, op = name.rpartition(".")
    for seed in range(DRAWS):
        opset, inputs, given = DRAWN_BY[name](Random(seed), op)
        names = ["" if each is None else f"x{n}" for n, each in enumerate(inputs)]
        feed = {name: each for name, each in zip(names, inputs, strict=True) if name}
        outputs = ["y", "at"] if op == "MaxPool" else ["y"]
        node = helper.make_node(op, names, outputs, domain=domain, **given)
        types = {name: type_proto(each) for name, each in feed.items()}
        model = one_node_model(node, {"": opset, "com.microsoft": 1}, types)
        with np.errstate(all="ignore"):
            theirs, ours = (evaluator(model).run(None, feed) for evaluator in EVALUATORS.values())
        for got, want in zip(ours, theirs, strict=True):
            np.testing.assert_allclose(got, want, 1e-4, 1e-4, err_msg=str(node), strict=True)
