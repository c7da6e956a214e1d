import ml_dtypes
import numpy as np
import pytest

from kit.core.judging.compare import Judge
from kit.core.judging.dataflow import Dataflow
from kit.core.judging.perturbation import estimate_rounding
from kit.core.judging.reference import Reference
from kit.core.options import Options
from kit.core.values.arrays import pack, unpack

FLOATS = [np.float16, ml_dtypes.bfloat16, np.float32, np.float64]
F32 = np.dtype("float32")


def judge(got, want, rounding=None, precision=None, **tolerance):
    reference = Reference((np.asarray(want),), "test")
    return Judge(reference, Options(**tolerance), lambda: [rounding], precision).judge(
        (np.asarray(got),)
    )


def kind(*arguments, **options):
    judgement = judge(*arguments, **options)
    return "undecided" if judgement.verdict == "compiled" else judgement.signature


def from_outside(function, x, **dataflow):
    def evaluate(inputs):
        return (np.asarray(function(inputs[0])),)

    flow = Dataflow((0,), F32, 1, **dataflow)
    return estimate_rounding(evaluate, (x,), evaluate((x,)), [flow])[0]


@pytest.mark.parametrize("dtype", FLOATS)
def test_a_few_ulps_pass_and_a_quarter_does_not(dtype):
    want = np.array([0.5, -3, 40], dtype)
    eps = float(ml_dtypes.finfo(dtype).eps)
    assert kind((want.astype(float) * (1 + 3 * eps)).astype(dtype), want) is None
    assert kind((want.astype(float) * [1, 1.25, 1]).astype(dtype), want) == "values"


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("got", [np.nan, np.inf, -np.inf, 1])
@pytest.mark.parametrize("want", [np.nan, np.inf, -np.inf, 1])
def test_special_values_match_only_themselves(dtype, got, want):
    expected = None if str(got) == str(want) else "values"
    assert kind(np.array(got, dtype), np.array(want, dtype)) == expected


def test_integers_and_booleans_are_exact():
    assert kind([2**62 + 1], [2**62]) == "values"
    assert kind([2**62 + 1], [2**62], rtol=0, atol=0) == "values"
    assert kind([True, False], [True, True]) == "values"
    assert kind([3], [4], atol=1) is None


def test_both_parts_of_a_complex_number_count():
    assert kind(np.complex64([1 + 1e-9j]), np.complex64([1])) is None
    assert kind(np.complex64([1 - 1j]), np.complex64([1 + 1j])) == "values"


def test_shape_and_dtype_are_told_apart():
    assert kind(np.zeros((1, 2)), np.zeros(2)) == "shape"
    assert kind(np.zeros(2, np.float32), np.zeros(2)) == "dtype"


def test_the_message_names_the_output_and_the_place():
    good = np.zeros((2, 2))
    judgement = Judge(Reference((good, good), "test"), Options(), lambda: [None] * 2).judge(
        (good, np.eye(2))
    )
    assert judgement.message == "2 of 4 values differ in output 1; at [0, 0] got 1.0, expected 0.0"


def test_a_values_allowance_owes_nothing_to_its_neighbours():
    assert kind(np.float32([1e9, 1e9, 1e9, 1]), np.float32([1e9, 1e9, 1e9, -1])) == "values"
    assert kind(np.float32([1e-9, 2]), np.float32([-1e-9, 2])) == "values"


def test_explicit_tolerances_replace_the_defaults():
    assert kind(np.float32([1.00001]), np.float32([1]), rtol=0) == "values"
    assert kind(np.float32([1.4]), np.float32([1]), rtol=0.5) is None


def test_demoted_values_are_compared_as_f32():
    want = np.array([0.1, 1e300])
    with np.errstate(over="ignore"):
        got = want.astype(np.float32).astype(np.float64)
    assert kind(got, want) == "values"
    assert kind(got, want, precision=F32) is None


def test_a_sum_that_cancels_is_allowed_the_error_of_its_terms():
    x = np.random.default_rng(0).standard_normal(4096).astype(np.float32) * 100
    x -= x.mean()
    want, sequential = np.asarray(x.sum()), np.cumsum(x)[-1]
    rounding = from_outside(np.sum, x, terms=x.size)
    assert kind(sequential, want) == "values"
    assert kind(sequential, want, rounding) is None
    assert kind(want + np.float32(5), want, rounding) == "values"


def test_a_near_tie_may_go_either_way_but_an_exact_one_may_not():
    def verdict(x):
        rounding = from_outside(lambda x: np.round(x * np.float32(5)), x, jumps=True)
        return kind(np.floor(x * np.float32(5) + np.float32(0.5)), np.round(x * 5), rounding)

    assert verdict(np.float32([0.5] + [1.2] * 999)) == "values"
    assert verdict(np.float32([0.1, 1.2])) is None


def test_values_that_change_from_run_to_run_are_not_taken_for_rounding():
    random, x = np.random.default_rng(0), np.float32([1, 2])
    rounding = from_outside(lambda x: x + np.float32([0, random.integers(9)]), x)
    assert kind(np.float32([1, 4]), x, rounding) == "values"


def test_archives_keep_types_and_shapes():
    arrays = (np.ones((2, 0), bool), np.array(3, ml_dtypes.bfloat16), np.arange(3, dtype="u1"))
    for got, want in zip(unpack(pack({"a": arrays}))["a"], arrays, strict=True):
        np.testing.assert_array_equal(got, want, strict=True)
