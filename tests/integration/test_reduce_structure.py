"""Reducing MLIR that has more than one flat function."""

from dataclasses import replace

import numpy as np
import pytest

import kit
from kit.analysis.blame.locate import locate
from kit.analysis.check.bug import Bug
from kit.analysis.check.check import run_check
from kit.analysis.reduce.editing import OPENING, WHILE_RUNNABLE
from kit.analysis.trace import record_trace
from kit.compilers.registry import configure, open_build, select_one
from kit.core.graph import EditKind
from kit.core.predicate import AnyFailure
from kit.execution.job import Job

# On VMVX in 3.4.0, x - (x + 1) folds wrongly. Only the third iteration computes it.
LOOP = """!t = tensor<4xf32>
func.func private @difference(%x: !t) -> !t {
  %one = arith.constant dense<1.0> : !t
  %next = arith.addf %x, %one : !t
  %lost = arith.subf %x, %next : !t
  return %lost : !t
}
func.func @main(%x: !t) -> !t {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c4 = arith.constant 4 : index
  %r:2 = scf.for %i = %c0 to %c4 step %c1 iter_args(%a = %x, %spare = %x) -> (!t, !t) {
    %third = arith.cmpi eq, %i, %c2 : index
    %s = scf.if %third -> !t {
      %d = func.call @difference(%a) : (!t) -> !t
      scf.yield %d : !t
    } else {
      %m = arith.mulf %a, %x : !t
      scf.yield %m : !t
    }
    %n = arith.negf %spare : !t
    scf.yield %s, %n : !t, !t
  }
  return %r#0 : !t
}
"""
BLOCKS = """!t = tensor<4xf32>
func.func @main(%x: !t, %c: i1) -> !t {
  cf.cond_br %c, ^left(%x : !t), ^right
^left(%v: !t):
  %n = arith.negf %v : !t
  cf.br ^end(%n : !t)
^right:
  cf.br ^end(%x : !t)
^end(%r: !t):
  return %r : !t
}
"""
WHILE = """!t = tensor<4xf32>
func.func @main(%x: !t) -> !t {
  %zero = stablehlo.constant dense<0> : tensor<i32>
  %r:3 = stablehlo.while(%i = %zero, %a = %x, %b = %x) : tensor<i32>, !t, !t cond {
    %five = stablehlo.constant dense<5> : tensor<i32>
    %go = stablehlo.compare LT, %i, %five : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %go : tensor<i1>
  } do {
    %one = stablehlo.constant dense<1> : tensor<i32>
    %j = stablehlo.add %i, %one : tensor<i32>
    %sum = stablehlo.add %a, %x : !t
    %other = stablehlo.negate %b : !t
    stablehlo.return %j, %sum, %other : tensor<i32>, !t, !t
  }
  return %r#1 : !t
}
"""
# StableHLO clamps an index that is past the end, and no release of IREE does.
GATHER = """func.func @main(%x: tensor<6x8xf32>, %i: tensor<3x1xi32>) -> tensor<3x8xf32> {
  %0 = stablehlo.exponential %x : tensor<6x8xf32>
  %1 = "stablehlo.gather"(%0, %i) <{dimension_numbers = #stablehlo.gather<offset_dims = [1],
    collapsed_slice_dims = [0], start_index_map = [0], index_vector_dim = 1>,
    slice_sizes = array<i64: 1, 8>}> : (tensor<6x8xf32>, tensor<3x1xi32>) -> tensor<3x8xf32>
  %2 = stablehlo.negate %1 : tensor<3x8xf32>
  return %2 : tensor<3x8xf32>
}
"""
X = np.array([1, 2, 3, 4], "f4")


def setup_of(on, backend=None, **options):
    return configure(select_one(on), backend, options)


def location_in(program, setup, good=None):
    bug = Bug.seen_in(program, setup, run_check(program, setup), AnyFailure())
    return locate(bug, good, lambda text: None)


def editor_of(text, on):
    setup = setup_of(on)
    with Job(setup.options) as job:
        return open_build(setup.toolchain).graph(kit.Program.from_mlir(text), job).editor(True)


@pytest.mark.parametrize("on", ["iree@3.4.0", "iree@local"])
def test_edits_that_keep_a_program_runnable_are_valid_and_leave_its_counter(on):
    editor = editor_of(WHILE, on)
    for source in (LOOP.encode(), BLOCKS.encode(), WHILE.encode()):
        edits = editor.edits(source, [*OPENING, *WHILE_RUNNABLE])
        results = [editor.edited(source, [edit]) for edit in edits]
        assert results and all(results)
        assert all(b"dense<1> : tensor<i32>" in r for r in results if b"stablehlo.while" in r)
    sides = editor.edits(BLOCKS.encode(), [EditKind.BRANCH])
    assert [b"^" in editor.edited(BLOCKS.encode(), [side]) for side in sides] == [False, False]


def test_a_while_loop_is_ended_early_and_its_body_follows():
    editor = editor_of(WHILE, "iree@local")
    [loop] = editor.edits(WHILE.encode(), [EditKind.LOOP])
    source = editor.edited(WHILE.encode(), [replace(loop, detail=(2, True))])
    result = kit.compile(kit.Program.from_mlir(source.decode()), backend="vmvx").run(X)
    np.testing.assert_array_equal(result, 4 * X)


@pytest.mark.thorough
def test_through_a_loop_a_branch_and_a_call():
    program = kit.Program.from_mlir(LOOP, inputs=[X], expected=[-X])
    result = kit.reduce(program, "iree@3.4.0", "vmvx", good="iree@3.5.0")
    assert result.program.op_names == ["arith.addf", "arith.constant", "arith.subf"]
    location = location_in(program, setup_of("iree@3.4.0", "vmvx"), setup_of("iree@3.5.0", "vmvx"))
    assert location.nodes == ("arith.addf (line 4)", "arith.subf (line 5)")


def test_the_interpreter_stands_in_only_if_it_gives_the_expected_values():
    table, rows = np.linspace(0, 1, 48, dtype="f4").reshape(6, 8), np.array([[0], [7], [2]], "i4")
    clamped = -np.exp(table)[[0, 5, 2]]
    program = kit.Program.from_mlir(GATHER, inputs=[table, rows], expected=[clamped])
    setup = setup_of("iree@3.14.0")
    assert location_in(program, setup).nodes == ("stablehlo.gather (line 3)",)
    assert location_in(program.replace(inputs=[table, rows], expected=[clamped + 1]), setup) is None


@pytest.mark.thorough
def test_a_kernel_from_the_middle_of_code_generation():
    case = kit.Case("im2col-pad")
    options = case.options()
    setup = setup_of(case.affected, options.pop("backend"), **options)
    before = record_trace(case.program(), setup, complete=True)[-2].text
    nesting = (
        "builtin.module(hal.executable(hal.executable.variant(builtin.module(func.func({})))))"
    )
    passes = [nesting.format(case.guilty_pass)]
    result = kit.reduce(kit.Program.from_mlir(before), case.affected, passes=passes)
    assert case.message in result.outcome.message and result.nodes <= 12 < result.nodes_before
    text = result.program.text
    assert "iree_linalg_ext.im2col" in text and "util.func" not in text and "scf." not in text
    history = kit.bisect(result.program, "iree@3.4..3.5", passes=passes)
    assert history.fixed_in == case.fixed
