"""What ONNX leaves open is excused, and nothing else is."""

import numpy as np
import onnx
import pytest
from support import onnx_text

from kit.formats.onnx.simulation.trials import find_undefined_behaviour, measure_rounding

NAN, INF, MAX = np.nan, np.inf, 2**63 - 1
ROWS = [[1, NAN, 3], [4, 5, 6]]


def model_of(element, body, opset=21, functions=""):
    text = onnx_text(f"m ({element}[] x) => (float[] y) {{ {body} }}", opset) + functions
    model = onnx.parser.parse_model(text)
    model.opset_import.add(domain="local", version=1)
    return model


def open_values(element, body, x, **more):
    """Return a 1 for each value of `y` that is left open."""
    x = np.array(x, {"float": "float32"}.get(element, element))
    [rounding] = measure_rounding(model_of(element, body, **more), (x,), None)
    mask = np.zeros(rounding.error.shape) if rounding.undefined is None else rounding.undefined
    return "".join(map(str, mask.astype(int).ravel()))


def constant(name, value):
    return f"{name} = Constant<value = {value}>()"


K = constant("k", "int64[1] {2}")
ONE = constant("one", "float {1}")
SCALES = constant("s", "float[1] {2}")
VALID_AND_CEIL = 'kernel_shape=[3], strides=[2], auto_pad="VALID", ceil_mode=1'


@pytest.mark.parametrize(
    ("element", "body", "x", "expected"),
    [
        ("float", "y = ArgMax<axis=1>(x)", ROWS, "10"),
        ("float", "y = ArgMin<keepdims=0>(x)", ROWS, "010"),
        ("float", "y = ArgMax(x)", [2, 2, 1], "0"),
        ("float", f"{K} v, y = TopK(x, k)", ROWS, "1100"),
        ("float", f"{K} y, i = TopK<sorted=0>(x, k)", [[1, 2, 3], [4, 4, 0]], "1100"),
        ("float", f"{K} v, i = TopK<sorted=0>(x, k) y = ReduceSum(v)", [0.1, 0.2, 0.7], "0"),
        ("float", "y = Hardmax(x)", ROWS, "111000"),
        ("float", f"{constant('a', 'int64[1] {1}')} y = ReduceMin(x, a)", ROWS, "10"),
        ("float", "y = MaxPool<kernel_shape=[2]>(x)", [[[NAN, 1, 2]]], "10"),
        ("float", "v, y = MaxPool<kernel_shape=[2]>(x)", [[[1, 1, 2]]], "10"),
        ("float", "y, i = MaxPool<kernel_shape=[2]>(x)", [[[1, 1, 2]]], "00"),
        ("float", "y = Unique(x)", [NAN], "1"),
        ("float", f"{ONE} y = Min(x, one)", [NAN, 2], "00"),
        ("float", "y = Relu(x)", [NAN, -0.0], "00"),
        ("float", "r = Relu(x) y = Reciprocal(r)", [-0.0, 2], "10"),
        ("float", f"{ONE} y = Clip(x, one)", [INF, -INF, NAN], "100"),
        ("float", f"{ONE} y = QuantizeLinear(x, one)", [NAN, INF, 1e20], "100"),
        ("float", "y = Cast<to=7>(x)", [-(2.0**63), 2.0**63, NAN], "011"),
        ("float", f"{K} y = CastLike(x, k)", [1, INF], "01"),
        ("float", "y = ReduceMean(x)", [], "1"),
        ("float", "y = ReduceMean(x)", [3e38, 3e38], "1"),
        ("float", "y = ReduceMean(x)", [3e37, INF], "0"),
        ("int32", f'{SCALES} y = Resize<mode="linear">(x, , s)', [0, 4], "0110"),
        ("int32", f"{SCALES} y = Resize(x, , s)", [0, 4], "0000"),
        # Only in f32 is there a NaN.
        ("float", "e = Exp(x) d = Sub(e, e) y = ArgMax<axis=1>(d)", [[1, 99], [1, 2]], "10"),
        ("int8", "y = Add(x, x)", [63, 64, -64], "010"),
        ("int32", "y = Abs(x)", [-(2**31), -5], "10"),
        ("int32", "y = Cast<to=3>(x)", [200], "0"),
        ("int32", "y = MatMul(x, x)", [[2**16, 0], [0, 3]], "1000"),
        ("int32", "y = ReduceMean(x)", [2**30, 2**30], "1"),
        ("int64", f"{K} y = Add(x, k)", [MAX - 2, MAX - 1], "01"),
        ("uint64", f"{constant('c', f'uint64 {{{MAX}}}')} y = Sub(x, c)", [MAX, MAX - 1], "01"),
        ("int64", "y = ReduceSum(x)", [2**53, 1], "0"),
        ("int64", "y = ReduceSum(x)", [MAX, 1], "1"),
        ("int64", "y = Div(x, x)", [0, 2], "10"),
        ("int64", "y = Gather(x, x)", [0, 2], "11"),
        ("int64", "y = ScatterElements(x, x, x)", [1, 1, 2], "010"),
    ],
)
def test_exactly_the_values_that_are_open_are_excused(element, body, x, expected):
    assert open_values(element, body, x) == expected


@pytest.mark.parametrize("op", ["MaxPool", "AveragePool", "LpPool"])
def test_a_pool_whose_text_and_shape_inference_disagree_has_no_one_shape(op):
    model = model_of("float", f"y = {op}<{VALID_AND_CEIL}>(x)")
    for length, varies in ((4, True), (5, False)):
        [rounding] = measure_rounding(model, (np.ones((1, 1, length), "f4"),), None)
        assert rounding.shape_varies == varies


def test_an_open_position_is_followed_into_what_looks_for_one_position():
    x = np.zeros((2, 50))
    x[0, 0] = NAN
    picked = f"i = ArgMax<axis=1>(x) {constant('c', 'int64 {17}')}"
    assert open_values("float", f"{picked} y = Equal(i, c)", x) == "10"
    one_hot = f"{picked} {constant('v', 'float[2] {0, 1}')} y = OneHot(i, c, v)"
    assert open_values("float", one_hot, x) == "1" * 17 + "0" * 17


def test_it_is_found_in_a_branch_of_a_local_function():
    branch = "g () => (int64[] r) { r = ArgMax<axis=1>(a) }"
    function = f"""<domain: "local", opset_import: ["" : 21]> F (a) => (b) {{
        {constant("c", "bool {1}")} b = If<then_branch = {branch}, else_branch = {branch}>(c) }}"""
    assert open_values("float", "y = local.F(x)", ROWS, functions=function) == "10"


@pytest.mark.parametrize(
    ("body", "x", "excuse"),
    [
        ("y = Div(x, x)", [0], "by zero"),
        ("y = Gather(x, x)", [5], "out of range"),
        ("y = Mul(x, x)", [MAX], None),
        ("m = Mul(x, x) y = Div(x, m)", [MAX], "overflows an integer"),
        (f"{K} y, i = TopK<sorted=0>(x, k)", [1, 2, 3], None),
    ],
)
def test_only_what_can_end_a_run_excuses_an_error(body, x, excuse):
    found = find_undefined_behaviour(model_of("int64", body), (np.int64(x),))
    assert excuse in found if excuse else found is None
