"""Programs that carry their own test: check ops, RUN lines and split inputs."""

from support import REPORTS, SUB_FOLD

import kit

BAD, GOOD = "iree@3.4.0", "iree@3.5.0"
PRINTS = """// RUN: iree-compile %s --iree-hal-target-backends=vmvx | \\
// RUN:   iree-run-module --module=- --function=main --input="4xf32=0 1 2 3" | FileCheck %s
// CHECK: 4xf32=-1 -1 -1 -1
"""
FOLDS = """// RUN: iree-opt --split-input-file --canonicalize %s | FileCheck %s

// CHECK-LABEL: @plus_zero
// CHECK-NOT: arith.addi
func.func @plus_zero(%x: i32) -> i32 {
  %zero = arith.constant 0 : i32
  %y = arith.addi %x, %zero : i32
  return %y : i32
}

// -----

// CHECK-LABEL: @twice
// CHECK-SAME: (%[[X:.+]]: i32)
// CHECK: arith.addi %[[X]], %[[X]]
func.func @twice(%x: i32) -> i32 {
  %y = arith.addi %x, %x : i32
  return %y : i32
}
"""


def self_checking(name, op, expected):
    return f"""func.func @{name}() {{
      %x = util.unfoldable_constant dense<[1.0, 2.0]> : tensor<2xf32>
      %y = arith.{op} %x, %x : tensor<2xf32>
      check.expect_almost_eq_const(%y, dense<{expected}> : tensor<2xf32>) : tensor<2xf32>
      return
    }}\n"""


def check(text, on="iree@local", **options):
    return kit.check(kit.Program.from_mlir(text), on, **options)


def test_a_check_op_is_the_reference():
    program = kit.Program.load(REPORTS / "iree-23381-check-expect-form" / "model.mlir")
    outcome = kit.check(program, "iree@3.10.0")
    assert outcome.verdict == "wrong" and outcome.outputs[0].tolist() == [1, 3, 6, 10]
    assert kit.check(program).verdict == "ok"
    assert kit.blame(program, "iree@3.10.0").to_json()["pass"] == "iree-stablehlo-to-linalg-ext"


def test_every_function_with_a_check_is_run():
    right = self_checking("sum", "addf", [2.0, 4.0]) + self_checking("square", "mulf", [1.0, 4.0])
    assert "2 tests: 2 ok" in " ".join(check(right).notes)
    outcome = check(right + self_checking("last", "mulf", [1.0, 4.01]))
    assert outcome.verdict == "wrong" and outcome.message.startswith("in @last")


def test_the_failing_function_of_a_test_file_is_reduced():
    tests = (REPORTS / "iree-23381-check-expect-form" / "model.mlir").read_text()
    program = kit.Program.from_mlir(self_checking("sum", "addf", [2.0, 4.0]) + tests)
    reduced = kit.reduce(program, "iree@3.10.0").program
    assert "arith.addf" not in reduced.text
    assert kit.check(reduced, "iree@3.10.0").verdict == "wrong"
    assert kit.check(reduced).verdict == "ok"


def test_check_lines_on_what_a_run_prints():
    outcome = check(PRINTS + SUB_FOLD, BAD)
    assert outcome.verdict == "wrong" and "line 3" in outcome.message
    assert check(PRINTS + SUB_FOLD, GOOD).verdict == "ok"


def test_check_lines_on_what_a_pass_prints():
    assert check(FOLDS).verdict == "ok"
    outcome = check(FOLDS.replace("--canonicalize", "--cse"))
    assert outcome.verdict == "wrong" and "CHECK-NOT" in outcome.message


def test_split_inputs_are_compiled_apart():
    run = "// RUN: iree-compile --split-input-file --iree-hal-target-backends=vmvx %s\n"
    parts = [self_checking("main", "addf", [2.0, 4.0]), self_checking("main", "mulf", [2.0, 4.0])]
    outcome = check(run + "\n// -----\n".join(parts))
    assert outcome.verdict == "wrong" and outcome.message.startswith("in part 2")


def test_a_test_keeps_its_files_name_and_its_folder(tmp_path):
    """IREE names a linked executable after the source file."""
    test = tmp_path / "smoke.mlir"
    run = "// RUN: iree-compile --iree-hal-target-backends=vmvx --compile-to=hal %s | FileCheck %s"
    body = self_checking("a", "addf", [2.0, 4.0]) + self_checking("b", "mulf", [1.0, 4.0])
    test.write_text(f"{run}\n// CHECK: @smoke_linked\n{body}")
    assert kit.check(kit.Program.load(test)).verdict == "ok"

    patterns = "--iree-preprocessing-apply-pdl-patterns=patterns-file=%p/patterns.mlir"
    test.write_text(f"// RUN: iree-opt {patterns} %s | FileCheck %s\n// CHECK: @a\n{body}")
    outcome = kit.check(kit.Program.load(test), run_code=True)
    assert outcome.verdict == "untested" and f"{tmp_path}/patterns.mlir" in outcome.message


def test_a_test_that_only_parses():
    run = "// RUN: iree-opt --allow-unregistered-dialect %s | FileCheck %s"
    assert check(f'{run}\n// CHECK: my.op\nmodule {{ "my.op"() : () -> () }}').verdict == "ok"
