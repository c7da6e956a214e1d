"""No false `ok` and no false bug, on real compilers. A fault is put into the expected values."""

import ml_dtypes
import numpy as np
import pytest
from support import onnx_text

import kit
from kit.core.judging.bounds import default_bounds, within

TVM = "tvm@0.27"


def model(graph, opset=17, **options):
    return kit.Program.from_onnx(onnx_text(f"main {graph}", opset), **options)


def normal(*shape, dtype=np.float32):
    return np.random.default_rng(sum(shape)).standard_normal(shape).astype(dtype)


def binary(language, op, **values):
    """One elementwise op on two 4x8 tensors, and the toolchain that takes it."""
    if language == "onnx":
        graph = f"(float[4,8] a, float[4,8] b) => (float[4,8] y) {{ y = {op.title()}(a, b) }}"
        return model(graph, **values), "iree@local"
    if language == "mlir":
        text = f"""!t = tensor<4x8xf32>
        func.func @main(%a: !t, %b: !t) -> !t {{ %y = arith.{op}f %a, %b : !t  return %y : !t }}"""
        return kit.Program.from_mlir(text, **values), "iree@local"
    text = f"""
        @I.ir_module
        class Module:
            @R.function
            def main(a: R.Tensor((4, 8), "float32"), b: R.Tensor((4, 8), "float32")):
                return R.{op}(a, b)"""
    return kit.Program.from_relax(text, **values), TVM


@pytest.mark.parametrize("language", ["onnx", "mlir", "relax"])
def test_masked_neighbours_do_not_excuse_lost_scores(language):
    scores, mask = normal(4, 8), np.float32([[0] * 3 + [-1e9] * 5] * 4)
    for expected, verdict in ((scores + mask, "ok"), (mask, "wrong")):
        outcome = kit.check(*binary(language, "add", inputs=[scores, mask], expected=[expected]))
        assert outcome.verdict == verdict
    assert outcome.mismatches[0].sum() == 12


def test_large_neighbours_do_not_excuse_a_sign():
    values = {"inputs": [[1000, 2000, 3000, 0.05]], "expected": [[-1000, -2000, -3000, 0.05]]}
    outcome = kit.check(model("(float[4] x) => (float[4] y) { y = Neg(x) }", **values))
    assert outcome.mismatches[0].tolist() == [False, False, False, True]


UNRELATED = {
    "onnx": onnx_text("""m (float[8] x, float16[8] h) => (float[8] y, float[8] z) {
        y = Exp(x) square = Mul(h, h) z = Cast<to = 1>(square) }"""),
    "mlir": """func.func @main(%x: tensor<8xf32>, %h: tensor<8xf16>)
        -> (tensor<8xf32>, tensor<8xf32>) {
        %unused = arith.constant dense<1.0> : tensor<8xbf16>
        %y = math.exp %x : tensor<8xf32>
        %square = arith.mulf %h, %h : tensor<8xf16>
        %z = arith.extf %square : tensor<8xf16> to tensor<8xf32>
        return %y, %z : tensor<8xf32>, tensor<8xf32> }""",
    "relax": """
        @I.ir_module
        class Module:
            @R.function
            def main(x: R.Tensor((8,), "float32"), h: R.Tensor((8,), "float16")):
                return (R.exp(x), R.astype(R.multiply(h, h), "float32"))""",
}


@pytest.mark.parametrize("language", UNRELATED)
def test_a_narrow_type_counts_only_for_the_values_that_pass_through_it(language):
    x, h = normal(8), normal(8, dtype=np.float16)
    exact = [np.exp(x), np.float32(h) ** 2]
    program = getattr(kit.Program, f"from_{language}")(UNRELATED[language])
    on = TVM if language == "relax" else "iree@local"
    assert kit.check(program.replace(inputs=[x, h], expected=exact), on).verdict == "ok"
    off = program.replace(inputs=[x, h], expected=[exact[0] * np.float32(1.002), exact[1]])
    assert kit.check(off, on).mismatches[0].all()


@pytest.mark.parametrize("on", ["iree@local", pytest.param(TVM, marks=pytest.mark.thorough)])
def test_a_long_sum_may_be_done_in_order_but_not_be_a_percent_off(on):
    program = model("""(float[8,3,224,224] a, float[8,3,224,224] b) => (float y) {
        d = Sub(a, b) s = Mul(d, d) y = ReduceMean<keepdims = 0>(s) }""")
    outcome = kit.check(program, on, repeat=1)
    assert outcome.verdict == "ok", outcome
    off = program.replace(inputs=outcome.inputs, expected=[outcome.expected[0] * np.float32(1.01)])
    assert kit.check(off, on).verdict == "wrong"


def test_a_long_sum_in_mlir_is_undecided_until_it_is_beyond_any_order():
    text = """func.func @main(%x: tensor<1000000xf32>) -> tensor<f32> {
      %zero = arith.constant dense<0.0> : tensor<f32>
      %y = linalg.reduce { arith.addf } ins(%x : tensor<1000000xf32>) outs(%zero : tensor<f32>)
        dimensions = [0]
      return %y : tensor<f32> }"""
    verdicts = {}
    for total in (1e5, 2e5):
        program = kit.Program.from_mlir(text, inputs=["1000000xf32=0.1"], expected=[total])
        verdicts[total] = kit.check(program, backend="vmvx", repeat=1)
    assert (verdicts[1e5].verdict, verdicts[1e5].reason) == ("compiled", "undecided")
    assert "sum of 1000000 terms" in verdicts[1e5].message and verdicts[2e5].verdict == "wrong"


def test_a_matrix_product_in_mlir_may_cancel():
    text = """func.func @main(%a: tensor<64x256xf32>, %b: tensor<256x64xf32>) -> tensor<64x64xf32> {
      %zero = arith.constant dense<0.0> : tensor<64x64xf32>
      %y = linalg.matmul ins(%a, %b : tensor<64x256xf32>, tensor<256x64xf32>)
        outs(%zero : tensor<64x64xf32>) -> tensor<64x64xf32>
      return %y : tensor<64x64xf32> }"""
    a, b = normal(64, 256), normal(256, 64)[::-1]
    exact = np.float32(np.float64(a) @ b)
    program = kit.Program.from_mlir(text, inputs=[a, b], expected=[exact])
    assert kit.check(program).verdict == "ok"
    exact[3, 3] += 0.01
    assert kit.check(program.replace(inputs=[a, b], expected=[exact])).mismatches[0].sum() == 1


def test_an_infinity_from_a_flushed_denormal_is_legal_and_no_pass():
    program = model("""(float[64,64] x) => (float[64,64] y) <float k = {30}> {
        scaled = Mul(x, k) p = Softmax(scaled) y = Log(p) }""")
    outcome = kit.check(program)
    assert outcome.reason == "undecided" and "left the range of its type" in outcome.message
    assert np.isinf(outcome.outputs[0]).sum() != np.isinf(outcome.expected[0]).sum()


def test_a_quantised_model_may_fall_on_either_side_of_a_step():
    layer = """q{n}, s{n}, z{n} = DynamicQuantizeLinear(v{n})
        d{n} = DequantizeLinear(q{n}, s{n}, z{n}) m{n} = MatMul(d{n}, w) v{m} = Tanh(m{n})"""
    body = "\n".join(layer.format(n=n, m=n + 1) for n in range(4))
    program = model(f"(float[128,256] v0, float[256,256] w) => (float[128,256] v4) {{ {body} }}")
    inputs = [normal(128, 256), normal(256, 256) / 16]
    assert kit.check(program.replace(inputs=inputs)).verdict == "ok"


@pytest.mark.parametrize("on", ["iree@local", TVM])
@pytest.mark.parametrize(
    ("graph", "cause"),
    [
        ("(int32[64] a, int32[64] b) => (int32[64] y) { d = Sub(a, b) y = Div(a, d) }", "by zero"),
        ("(float[64] x) => (int32[64] y) { l = Log(x) y = Cast<to = 6>(l) }", "a NaN"),
    ],
)
def test_undefined_behaviour_is_nobodys_bug(on, graph, cause):
    outcome = kit.check(model(graph), on)
    assert not outcome.verdict.failed
    assert outcome.verdict == "ok" or cause in outcome.message
    if outcome.reference == "onnx.reference":
        assert "because onnxruntime gave no result" in str(outcome.notes)


def test_a_defined_value_beside_an_undefined_one_is_still_judged():
    program = model("(float[2] x) => (int32[2] y) { l = Log(x) y = Cast<to = 6>(l) }")
    outcomes = [
        kit.check(program.replace(inputs=[[-1, 100]], expected=[[7, last]])) for last in (4, 5)
    ]
    assert (outcomes[0].verdict, outcomes[0].reason) == ("compiled", "undecided")
    assert outcomes[1].mismatches[0].tolist() == [False, True]


def test_generated_inputs_that_divide_by_zero_in_mlir_are_nobodys_bug():
    text = """!t = tensor<64xi32>
    func.func @main(%a: !t, %b: !t) -> !t {
      %d = arith.subi %a, %b : !t  %y = arith.divsi %a, %d : !t  return %y : !t }"""
    assert kit.check(kit.Program.from_mlir(text), backend="vmvx").reason == "undecided"


@pytest.mark.parametrize("element", ["f16", "bf16"])
def test_a_narrow_scalar_argument_arrives(element):
    text = f"""!t = tensor<2x{element}>
    func.func @main(%a: {element}, %x: !t) -> !t {{
      %filled = linalg.fill ins(%a : {element}) outs(%x : !t) -> !t
      %y = arith.addf %filled, %x : !t
      return %y : !t }}"""
    program = kit.Program.from_mlir(text, inputs=[1.5, [1, 2]], expected=[[2.5, 3.5]])
    assert set(kit.sweep(program, ["iree@3.11.0", "iree@local"]).verdicts().values()) == {"ok"}


def test_an_index_has_64_bits_and_takes_any_integer():
    text = (
        "func.func @main(%i: index) -> index { %j = arith.addi %i, %i : index return %j : index }"
    )
    for value in (2**31 + 5, np.int32(2**30)):
        program = kit.Program.from_mlir(text, inputs=[value], expected=[2 * int(value)])
        assert kit.check(program, backend="vmvx").verdict == "ok"


def test_a_dimension_that_is_arithmetic_gets_its_size():
    program = kit.Program.from_relax("""
        @I.ir_module
        class Module:
            @R.function
            def main(x: R.Tensor(("n",), "float32"), y: R.Tensor(("n + 1",), "float32")):
                return R.negative(y)""")
    outcome = kit.check(program, TVM)
    assert outcome.verdict == "ok" and [x.size for x in outcome.inputs] == [8, 9]
    with pytest.raises(kit.KitError, match=r"n \+ 1"):
        kit.check(program.replace(inputs=[[1], [1]]), TVM)


def test_a_model_too_large_to_simulate_is_judged_from_outside(monkeypatch):
    from kit.analysis.check import judging

    monkeypatch.setattr(judging, "reference_limits", lambda given: given.changed(timeout=1e-3))
    model = onnx_text("m (float[3] x) => (float[3] y) { y = Neg(x) }")
    program = kit.Program.from_onnx(model, inputs=[[1, 2, 3]], expected=[[-1, -2, 3]])
    outcome = kit.check(program, cache=False)
    assert outcome.verdict == "wrong" and "from outside" in " ".join(outcome.notes)


def test_a_shift_by_the_whole_width_is_defined_from_opset_28():
    graph = 'm (uint32[1] x, uint32[1] n) => (uint32[1] y) { y = BitShift<direction="LEFT">(x, n) }'
    values = {"inputs": [[1], [32]], "expected": [[77]]}
    old, new = (kit.Program.from_onnx(onnx_text(graph, opset), **values) for opset in (17, 28))
    assert kit.check(old, "tvm@0.27").reason == "undecided"
    assert kit.check(new, "tvm@0.27").verdict == "wrong"


def test_a_factor_of_two_is_no_last_place():
    one, two = (np.array([value], ml_dtypes.float8_e8m0fnu) for value in (1, 2))
    assert not within(one, two, default_bounds(two, None)).any()


def test_other_random_values_are_undecided_and_not_ok():
    model = onnx_text("m (float[64] p) => (float[64] y) { y = Bernoulli(p) }")
    program = kit.Program.from_onnx(model, inputs=[[0.5] * 64], expected=[[1] * 64])
    assert kit.check(program).reason == "undecided"
