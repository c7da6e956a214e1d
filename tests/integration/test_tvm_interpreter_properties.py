"""The interpreter of Relax and TIR against TVM's compiled code, on drawn attributes and values."""

from random import Random

import numpy as np
import pytest

import kit
from kit.analysis.check.preparing import call_on
from kit.analysis.trace import record_trace
from kit.compilers.registry import configure, open_build, select_one
from kit.execution.job import Job

NEWEST = "tvm@0.27.0.post1"
SHAPE = (1, 2, 5, 4)


def drawn_ops(random):
    """Return calls on the floats `x` and `y`, the weights `w`, and the integers `n` and `at`."""

    def numbers(low, high, count=2):
        return [random.randint(low, high) for _ in range(count)]

    def axis():
        return random.choice([1, 2, 3, -1, -2])

    def window():
        return f"strides={numbers(1, 2)}, padding={numbers(0, 1, 4)}"

    def reduced():
        return f"axis={random.sample(range(4), 2)}, keepdims={random.random() < 0.5}"

    return [
        *(f"R.{op}(x)" for op in ("exp", "tanh", "erf", "floor", "sign", "nn.gelu", "nn.silu")),
        *(f"R.{op}(x, y)" for op in ("subtract", "divide", "maximum", "less_equal")),
        *(f"R.{op}(n, n)" for op in ("multiply", "bitwise_or")),
        *(f"R.{op}(x, {reduced()})" for op in ("sum", "prod", "mean", "max", "min")),
        *(f"R.{op}(x, axis={axis()})" for op in ("argmax", "argmin", "nn.softmax")),
        'R.astype(x, "int32")',
        f"R.clip(x, {-random.random()}, {random.random()})",
        f"R.nn.leakyrelu(x, {random.random()})",
        "R.where(R.greater(x, y), x, R.negative(y))",
        "R.matmul(x, R.permute_dims(y, [0, 1, 3, 2]))",
        f"R.permute_dims(n, {random.sample(range(4), 4)})",
        f"R.concat((x, y), axis={axis()})",
        f"R.take(x, at, axis={axis()})",
        f"R.strided_slice(x, [2, 3], {numbers(0, 2)}, {numbers(3, 6)}, {numbers(1, 2)})",
        f"R.nn.conv2d(x, w, {window()}, dilation={numbers(1, 2)}, groups=2)",
        f"R.nn.max_pool2d(x, {numbers(2, 3)}, {window()})",
        f"R.nn.avg_pool2d(x, {numbers(2, 3)}, {window()}, count_include_pad=True)",
        f"R.nn.avg_pool2d(x, {numbers(2, 3)}, {window()}, count_include_pad=False)",
        "R.nn.avg_pool2d(x, [2, 3], [2, 2], ceil_mode=True, count_include_pad=True)",
        "R.nn.avg_pool1d(R.sum(x, 3), [2], [2], ceil_mode=True)",
        "R.nn.max_pool1d(R.sum(x, 3), [1], [2], padding=[-1, 0])",
        "R.nn.max_pool3d(R.expand_dims(x, 0), [2, 2, 3], [1, 2, 2], ceil_mode=True)",
        "R.nn.conv1d(R.sum(x, 3), R.sum(w, 3), padding=[1, 0], groups=2)",
        "R.one_hot(at, R.prim_value(5), R.prim_value(2), depth=3, axis=0)",
    ]


def program_of(ops, seed):
    random = np.random.default_rng(seed)
    inputs = {
        "x": random.standard_normal(SHAPE, "f4") * 2,
        "y": random.standard_normal(SHAPE, "f4"),
        "w": random.standard_normal((4, 1, 2, 2), "f4"),
        "n": random.integers(-99, 99, SHAPE, "i4"),
        "at": random.integers(0, 2, 3),
    }
    parameters = ", ".join(f'{n}: R.Tensor({x.shape}, "{x.dtype}")' for n, x in inputs.items())
    source = f"""
@I.ir_module
class Module:
    @R.function
    def main({parameters}):
        return ({", ".join(ops)})
"""
    return kit.Program.from_relax(source, inputs=list(inputs.values()))


@pytest.mark.parametrize("seed", [0])  # compiling is slow, so one program holds every op
def test_relax_and_its_tir_give_what_the_compiled_program_gives(seed):
    ops = drawn_ops(Random(seed))
    program = program_of(ops, seed)
    setup = configure(select_one(NEWEST), None, {"passes": ["LegalizeOps"]}, True)
    call, build = call_on(program, setup), open_build(setup.toolchain)
    trace = record_trace(program, setup, complete=True)
    assert "call_tir" not in trace[0].text and "R.nn.conv2d" not in trace[-1].text
    with Job(setup.options) as job:
        of_relax, of_tir = (
            build.evaluate(program, each, call.interface, call.inputs, job)
            for each in (trace[0], trace[-1])
        )
    outcome = kit.check(program.replace(expected=list(of_relax)), NEWEST, rtol=1e-4, atol=1e-5)
    for op, compiled, *interpreted in zip(ops, outcome.outputs, of_relax, of_tir, strict=True):
        for each in interpreted:
            np.testing.assert_allclose(each, compiled, 1e-4, 1e-5, err_msg=op, strict=True)
