import ml_dtypes
import numpy as np
import pytest

from kit.core.judging.compare import Reference, Tolerance, compare
from kit.core.judging.rounding import measure_slack
from kit.core.values.arrays import pack, unpack

FLOATS = [np.float16, ml_dtypes.bfloat16, np.float32, np.float64]


def kind(got, want, slack=None, **tolerance):
    reference = Reference((np.asarray(want),), "test", slack)
    mismatch = compare((np.asarray(got),), reference, Tolerance(**tolerance))
    return mismatch and mismatch.kind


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


def test_shape_and_dtype_are_told_apart():
    assert kind(np.zeros((1, 2)), np.zeros(2)) == "shape"
    assert kind(np.zeros(2, np.float32), np.zeros(2)) == "dtype"


def test_the_message_names_the_output_and_the_place():
    good = np.zeros((2, 2))
    mismatch = compare((good, np.eye(2)), Reference((good, good), "test"), Tolerance())
    assert mismatch.message == "2 of 4 values differ in output 1; at [0, 0] got 1.0, expected 0.0"


def test_neither_huge_nor_tiny_values_hide_an_error():
    assert kind(np.float32([1e9, 1, 1]), np.float32([1e9, 1, -1])) == "values"
    assert kind(np.float32([1e-9, 2e-9]), np.float32([-1e-9, 2e-9])) == "values"


def test_explicit_tolerances_replace_the_defaults():
    assert kind(np.float32([1.00001]), np.float32([1]), rtol=0) == "values"
    assert kind(np.float32([1.4]), np.float32([1]), rtol=0.5) is None


def test_demoted_values_are_compared_as_f32():
    want = np.array([0.1, 1e300])
    with np.errstate(over="ignore"):
        got = want.astype(np.float32).astype(np.float64)
    assert kind(got, want) == "values"
    assert kind(got, want, precision=np.dtype("float32")) is None


def test_slack_covers_cancellation():
    x = np.random.default_rng(0).standard_normal(4096).astype(np.float32) * 100
    x -= x.mean()
    want, sequential = np.asarray(x.sum()), np.cumsum(x)[-1]
    slack = measure_slack(lambda inputs: (np.asarray(inputs[0].sum()),), (x,), (want,))
    assert kind(sequential, want) == "values"
    assert kind(sequential, want, slack) is None
    assert kind(want + np.float32(5), want, slack) == "values"


def test_slack_excuses_a_rare_tie_but_not_a_wrong_rounding_rule():
    def verdict(x):
        want = np.round(x)
        slack = measure_slack(lambda inputs: (np.round(inputs[0]),), (x,), (want,))
        return kind(np.floor(x + np.float32(0.5)), want, slack)

    assert verdict(np.float32([0.5, 2.5, 1.2])) == "values"
    assert verdict(np.float32([2.5] + [1.2] * 999)) is None


def test_archives_keep_types_and_shapes():
    arrays = (np.ones((2, 0), bool), np.array(3, ml_dtypes.bfloat16), np.arange(3, dtype="u1"))
    for got, want in zip(unpack(pack({"a": arrays}))["a"], arrays, strict=True):
        np.testing.assert_array_equal(got, want, strict=True)
