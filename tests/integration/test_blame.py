import pytest
from support import add, onnx_text, sub_fold

import kit


def blame(name, **more):
    case = kit.Case(name)
    return case, kit.blame(case.program(), case.affected, **case.options(), **more)


@pytest.mark.parametrize(
    ("name", "method"),
    [
        ("iree-22687-transpose-slice-permutation", "hand-over"),
        pytest.param("iree-19749-gather-from-strided-slice", "replay", marks=pytest.mark.thorough),
    ],
)
def test_a_wrong_result(name, method):
    case, result = blame(name, where=False)
    assert (result.pass_name, result.method, result.good) == (case.guilty_pass, method, case.fixed)
    assert result.first_wrong.index == result.last_right.index + 1 and result.diff
    assert result.summary.startswith("First wrong after")
    if case.rewrite:
        assert result.to_json()["rewrite"] == case.rewrite and result.rewrite_diff


def test_inside_code_generation_and_down_to_the_op():
    result = kit.blame(sub_fold(), "iree@3.4.0", "vmvx", good="iree@3.5.0")
    assert result.to_json()["pass"] == "iree-vm-drop-unused-calls"
    assert result.rewrite is None  # the fault is in a folder, which is not a pattern
    assert any("vm.sub.f32" in line for line in result.diff.removed)
    assert any("arith.subf" in node for node in result.location.nodes)
    assert kit.check(result.location.program, "iree@3.4.0", "vmvx").verdict == "wrong"
    assert "The probes" in result._repr_html_()


@pytest.mark.thorough
def test_a_hang_is_only_detected():
    case = kit.Case("iree-24585-pad-wrap")
    result = kit.blame(case.program(), case.affected, timeout=8)
    assert (result.pass_name, result.method) == (case.guilty_pass, "detected")
    assert "detected in" in result.summary


def test_a_pass_that_fails_alone_and_works_in_the_good_release():
    case, result = blame("im2col-pad", good="iree@3.5.0")
    assert (result.pass_name, result.detected_in) == (case.guilty_pass, case.guilty_pass)
    assert (result.method, result.rewrite) == ("replay", case.rewrite)


def test_tvms_front_end_and_the_node():
    text = onnx_text(
        """m (float[1,1,4] x) => (float[1,1,2] y) {
        a = Neg(x)
        b = LpPool<p = 1, kernel_shape = [2], strides = [2]>(a)
        y = Add(b, b)
    }""",
        opset=18,
    )
    result = kit.blame(kit.Program.from_onnx(text), "tvm@0.25.0")
    assert (result.pass_name, result.method) == (None, "front-end")
    assert result.location.nodes == ("LpPool → b",)


def test_a_wrong_reference_blames_no_pass():
    result = kit.blame(add((0, 0, 0, 0)), backend="vmvx")
    assert (result.pass_name, result.candidates, result.location) == (None, (), None)
    assert "or in the reference" in result.summary


def test_nothing_to_blame_and_a_good_that_is_not():
    assert kit.blame(add(), backend="vmvx").method == "none"
    with pytest.raises(kit.KitError, match="--good"):
        kit.blame(sub_fold(), "iree@3.4.0", "vmvx", good="iree@3.3.0")


def test_a_second_fault_that_watching_brings_out_does_not_count_as_hiding_the_first():
    case = kit.Case("tvm-20217-onehot-neg")
    location = kit.blame(case.program(), case.affected, **case.options()).location
    assert location and not location.hidden_by_watching


def test_wrong_expected_values_do_not_accuse_the_front_end():
    text = onnx_text("m (float[2] x) => (float[2] y) { y = Neg(x) }")
    program = kit.Program.from_onnx(text, inputs=["2xf32=1"], expected=["2xf32=5"])
    result = kit.blame(program, "tvm@0.26.0", where=False)
    assert (result.pass_name, result.method) == (None, "none")
    assert "or in the reference" in result.summary
