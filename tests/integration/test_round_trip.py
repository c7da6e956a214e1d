"""Mode `round-trip`, for MLIR and for Relax."""

import pytest
from support import ADD, onnx_text

import kit

NEWEST = "tvm@0.27.0.post1"


def round_trip(program, on):
    return kit.check(program, on=on, mode="round-trip")


def relax(call):
    return kit.Program.from_relax(f"""
        @I.ir_module
        class Module:
            @R.function
            def main(x: R.Tensor((1, 2, 2, 2), "float32"), starts: R.Tensor((2,), "int32"),
                     longest: R.Tensor((1,), "int32")):
                y = {call}
                return y
    """)


@pytest.mark.parametrize("on", ["iree@local", "tvm@0.19.0", NEWEST])
def test_an_imported_model_keeps_its_weights(on):
    graph = "g (float[3] x) => (float[3] y) <float[3] w = {0.1, -2, 3e-20}> { y = Mul (x, w) }"
    assert round_trip(kit.Program.from_onnx(onnx_text(graph)), on).verdict == "ok"


@pytest.mark.parametrize("on", ["iree@3.4.0", "iree@local"])
def test_mlir_that_survives_is_ok(on):
    outcome = round_trip(kit.Program.from_mlir(ADD), on)
    assert outcome.verdict == "ok" and not outcome.outputs
    assert [command.split()[0] for command in outcome.commands[-2:]] == ["iree-opt"] * 2


def test_mlir_that_prints_unparsably_is_a_compile_error():
    # The printer of vm.cond_fail does not escape the quotes in its message.
    program = kit.Program.from_mlir(r"""
        vm.module @m {
          vm.func @f(%status: i32) {
            vm.cond_fail %status, "say \"no\""
            vm.return
          }
        }""")
    assert round_trip(program, "iree@3.14.0").verdict == "compile-error"


def test_mlir_that_loses_something_in_print_is_wrong():
    # The printer of scf.if leaves out a yield without operands, whatever it carries.
    program = kit.Program.from_mlir("""
        func.func @main(%c: i1) {
          scf.if %c { scf.yield {marked} }
          return
        }""")
    outcome = round_trip(program, "iree@3.14.0")
    assert (outcome.verdict, outcome.signature) == ("wrong", "structure")
    assert "marked" in outcome.log


def test_source_that_never_parsed_says_nothing_of_the_printer():
    assert round_trip(kit.Program.from_mlir("func.func ("), "iree@local").verdict == "untested"
    assert round_trip(relax("R.nn.no_such_op(x)"), NEWEST).verdict == "untested"


def test_relax_that_prints_unparsably_is_a_compile_error():
    program = relax("R.nn.pad(x, [0] * 8, pad_value=1.5)")
    old, new = (round_trip(program, on) for on in ("tvm@0.19.0", "tvm@0.21.0"))
    assert (old.verdict, new.verdict) == ("compile-error", "ok")
    assert old.message == "pad() got multiple values for argument 'pad_width'"
    assert any("third-party" in note for note in old.notes)


def test_relax_that_parses_as_another_module_is_wrong():
    outcome = round_trip(relax("R.nn.attention_var_len(x, x, x, starts, longest)"), NEWEST)
    assert (outcome.verdict, outcome.signature) == ("wrong", "structure")
    assert "starts, longest, starts, longest" in outcome.log
