"""Kinds of ONNX model on which a verdict could blame the compiler for the kit's own handling."""

import ml_dtypes
import numpy as np
import pytest
from onnx import numpy_helper
from support import onnx_text

import kit

TVM = "tvm@0.27"
X = np.arange(1, 7, dtype=np.float32).reshape(2, 3)


def model(graph, opset=17, **options):
    return kit.Program.from_onnx(onnx_text(graph, opset), **options)


def dropout(ratio, training, expected):
    return model(
        f"""main (float[2,3] x) => (float[2,3] y, float[2,3] z)
        <float ratio = {{{ratio}}}, bool training = {{{training}}}> {{
          dropped = Dropout<seed = 0>(x, ratio, training)
          y = Neg(dropped)
          z = Abs(x)
        }}""",
        inputs=[X],
        expected=expected,
    )


@pytest.mark.parametrize(
    ("ratio", "training", "expected", "verdict"),
    [
        (0.5, 1, [0 * X, X], "compiled"),
        (0.5, 1, None, "compiled"),
        (0.5, 1, [0 * X, 0 * X], "wrong"),  # z does not depend on chance
        (0.5, 1, [X.T, X], "wrong"),
        (0.0, 1, [0 * X, X], "wrong"),
        (0.5, 0, [0 * X, X], "wrong"),
        (0.5, 0, None, "ok"),
    ],
)
def test_only_values_that_depend_on_chance_are_excused(ratio, training, expected, verdict):
    outcome = kit.check(dropout(ratio, training, expected), TVM)
    assert outcome.verdict == verdict
    assert ("random" in outcome.message) == (verdict == "compiled")


@pytest.mark.parametrize("training", [0, 1])
def test_a_batch_norm_stays_in_the_mode_that_the_model_asks_for(training):
    outputs = "y, m, v" if training else "y"
    graph = f"""main (float[2,3,2] x) => (float[2,3,2] y)
    <float[3] s = {{1, 2, 3}}, float[3] mean = {{1, 2, 3}}, float[3] var = {{1, 2, 3}}> {{
      {outputs} = BatchNormalization<training_mode = {training}>(x, s, s, mean, var)
    }}"""
    assert kit.check(model(graph), TVM).verdict == "ok"


def test_an_eight_bit_float_from_onnxruntime_is_not_taken_for_an_integer():
    graph = "main (float[2,3] x) => (float8e4m3fn[2,3] y) { y = Cast<to = 17>(x) }"
    outcome = kit.check(model(graph, 19, inputs=[X]), TVM)
    assert outcome.verdict == "ok" and outcome.expected[0].dtype == ml_dtypes.float8_e4m3fn


def data_set(folder, inputs, outputs):
    for role, messages in (("input", inputs), ("output", outputs)):
        for index, message in enumerate(messages):
            (folder / f"{role}_{index}.pb").write_bytes(message.SerializeToString())
    return folder


@pytest.mark.parametrize(("second", "verdict"), [(None, "ok"), (-X, "ok"), (X, "wrong")])
def test_a_sequence_is_compared_tensor_by_tensor(tmp_path, second, verdict):
    graph = "main (float[2,3] x) => (seq(float[2,3]) s) { n = Neg(x) s = SequenceConstruct(x, n) }"
    outputs = [] if second is None else [numpy_helper.from_list([X, second], "s")]
    given = data_set(tmp_path, [numpy_helper.from_array(X)], outputs)
    assert kit.check(model(graph, inputs=given), TVM).verdict == verdict


@pytest.mark.parametrize(
    ("kind", "value"),
    [
        ("seq(float[2,3])", numpy_helper.from_list([X, X], "x")),
        ("string[1]", numpy_helper.from_array(np.array(["a"], object))),
    ],
)
def test_a_value_that_the_kit_cannot_pass_leaves_the_compile_to_be_judged(tmp_path, kind, value):
    graph = f"main ({kind} x) => ({kind} y) {{ y = Identity(x) }}"
    outcome = kit.check(model(graph, inputs=data_set(tmp_path, [value], [value])), TVM)
    assert outcome.verdict == ("compile-error" if "string" in kind else "compiled")


@pytest.mark.parametrize(
    ("facts", "options", "verdict"),
    [
        ('{"rtol": 1e-3, "atol": 0}', {}, "ok"),
        ('{"rtol": 1e-4, "atol": 0}', {}, "wrong"),
        ('{"rtol": 1e-3, "atol": 0}', {"rtol": 1e-5}, "wrong"),
        ("not JSON", {}, "wrong"),
    ],
)
def test_values_are_no_more_exact_than_their_data_set_says(tmp_path, facts, options, verdict):
    (tmp_path / "data.json").write_text(facts)
    (folder := tmp_path / "test_data_set_0").mkdir()
    data_set(folder, [numpy_helper.from_array(X)], [numpy_helper.from_array(X * 1.0009)])
    program = model("main (float[2,3] x) => (float[2,3] y) { y = Abs(x) }", inputs=folder)
    assert kit.check(program, TVM, **options).verdict == verdict


def test_a_data_set_may_have_no_inputs(tmp_path):
    graph = "main () => (float[1] y) { y = Constant<value = float[1] {2}>() }"
    given = data_set(tmp_path, [], [numpy_helper.from_array(np.float32([3]))])
    assert kit.check(model(graph, inputs=given)).verdict == "wrong"
