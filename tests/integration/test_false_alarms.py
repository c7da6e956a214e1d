"""Failures that are the request's or the machine's, and stale answers."""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
from support import ADD, add, command, onnx_text, own_build, sub_fold, wait_until

import kit
from kit.compilers.iree.tools import locate
from kit.compilers.registry import select_one
from kit.execution.install import environment_of, site_packages

TVM = "tvm@0.27.0.post1"
NEG = onnx_text("m (float[2] x) => (float[2] y) { y = Neg(x) }")
TOSA = """func.func @main(%x: tensor<2xf32>) -> tensor<2xf32> {{
  %c = "tosa.const"() <{{{name} = dense<1.0> : tensor<2xf32>}}> : () -> tensor<2xf32>
  %y = tosa.add %x, %c : (tensor<2xf32>, tensor<2xf32>) -> tensor<2xf32>
  return %y : tensor<2xf32> }}"""
REGIONS = """!t = tensor<6xi32>
util.func public @main(%x: !t) -> !t {
  %y = flow.dispatch.region -> (!t) {
    %e = tensor.empty() : !t
    %m = linalg.mul ins(%x, %x : !t, !t) outs(%e : !t) -> !t
    flow.return %m : !t
  }
  util.return %y : !t }"""


@pytest.mark.parametrize(("name", "knows"), [("values", "iree@3.3.0"), ("value", "iree@3.2.0")])
def test_syntax_of_another_release_is_untested(name, knows):
    program = kit.Program.from_mlir(TOSA.format(name=name), inputs=[[1, 2]], expected=[[2, 3]])
    for outcome in kit.sweep(program, "iree@3.2..3.3", "vmvx"):
        assert outcome.verdict == ("ok" if outcome.toolchain == knows else "untested")


@pytest.mark.parametrize(
    "flag",
    [
        "--iree-hal-target-backends=lvm-cpu",
        "--iree-hal-target-device=locl",
        "--iree-input-type=stablhlo",
        "--iree-llvmcpu-target-triple=nonesuch",
        "--iree-preprocessing-transform-spec-filename=absent.mlir",
    ],
)
def test_a_misspelt_value_is_no_bug(flag):
    for on in ("iree@3.4.0", "iree@local"):
        outcome = kit.check(add(), on, flags=[flag])
        assert (outcome.verdict, outcome.reason) == ("untested", "unknown-option"), outcome


def test_ir_that_the_finisher_cannot_take_is_not_wrong():
    def verdict(middle, square):
        steps = f"iree-dispatch-creation-convert-dispatch-regions-to-workgroups{middle}"
        passes = f"builtin.module(util.func({steps}),iree-flow-outline-dispatch-regions)"
        program = kit.Program.from_mlir(REGIONS, inputs=["6xi32=3"], expected=[f"6xi32={square}"])
        return kit.check(program, "iree@3.12.0", passes=[passes]).verdict

    counts = ",iree-dispatch-creation-materialize-default-workgroup-count-region"
    assert [verdict("", 9), verdict(counts, 9), verdict(counts, 8)] == ["untested", "ok", "wrong"]


@pytest.mark.parametrize(
    ("error", "verdict"),
    [
        ("CUDA error 'CUDA_ERROR_INSUFFICIENT_DRIVER' (35)", "compiled"),
        ("CUDA error 'CUDA_ERROR_OUT_OF_MEMORY' (2)", "compiled"),
        ("CUDA error 'CUDA_ERROR_INVALID_PTX' (218)", "compiled"),  # a trivial program fails too
        ("CUDA error 'CUDA_ERROR_ILLEGAL_ADDRESS' (700)", "runtime-error"),
    ],
)
def test_a_gpus_own_trouble_is_not_the_compilers(tmp_path, error, verdict):
    """The runner is a script here: this is about reading its messages, and needs no GPU."""
    mine = own_build(tmp_path)
    (tmp_path / "tools" / "iree-run-module").write_text(
        '#!/bin/sh\n[ "$1" = --list_devices ] && echo cuda://GPU-0 && exit\n'
        f'echo "INTERNAL; {error}" >&2; exit 1\n'
    )
    assert kit.check(add(), mine, "cuda").verdict == verdict


def test_a_changed_parameter_file_is_not_answered_from_the_cache(tmp_path):
    from iree.runtime import save_archive_file

    weight = 'util.global private @w = #flow.parameter.named<"model"::"w"> : tensor<4xf32>'
    text = weight + ADD.replace("%sum =", "%w = util.global.load @w : tensor<4xf32>\n%sum =")
    values = {"inputs": ["4xf32=1"] * 2, "expected": ["4xf32=2"]}
    program = kit.Program.from_mlir(text.replace("%a, %b :", "%a, %w :"), **values)
    flags = [f"--iree-parameter-import=model={tmp_path}/w.irpa", "--iree-parameter-import-keys=w"]
    verdicts = []
    for value in (1, 5):
        save_archive_file({"w": np.full(4, value, np.float32)}, tmp_path / "w.irpa")
        verdicts.append(kit.check(program, backend="vmvx", flags=flags).verdict)
    assert verdicts == ["ok", "wrong"]


def editable(folder, source, *others):
    """A virtual environment that imports from other folders, as an editable install does."""
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    (site_packages(folder) / "editable.pth").write_text("\n".join(map(str, (source, *others))))
    return folder


def test_an_editable_iree_that_was_rebuilt_is_a_new_one(tmp_path):
    mine = f"iree@{editable(tmp_path / 'venv', tmp_path / 'tree')}"
    (tmp_path / "tree").mkdir()
    verdicts = []
    for release in ("iree@3.4.0", "iree@3.5.0"):
        (tmp_path / "tree" / "iree").unlink(missing_ok=True)
        (tmp_path / "tree" / "iree").symlink_to(locate(select_one(release)).folders[1].parent)
        verdicts += [kit.check(sub_fold(), mine, "vmvx").verdict]
    assert verdicts == ["wrong", "ok"] and kit.check(sub_fold(), mine, "vmvx").cached


def test_a_tvm_whose_libraries_were_rebuilt_is_a_new_one(tmp_path):
    program = kit.Program.from_onnx(NEG)
    assert kit.check(program, TVM).verdict == "ok"
    packages = site_packages(environment_of(select_one(TVM)))
    (tmp_path / "tree" / "build" / "lib").mkdir(parents=True)
    shutil.copytree(packages / "tvm", tmp_path / "tree/python/tvm", copy_function=os.symlink)
    mine = f"tvm@{editable(tmp_path / 'venv', tmp_path / 'tree/python', packages)}"
    assert [kit.check(program, mine).cached for _ in range(2)] == [False, True]
    (tmp_path / "tree" / "build" / "lib" / "libtvm_extra_ops.so").touch()
    outcome = kit.check(program, mine)
    assert (outcome.verdict, outcome.cached) == ("ok", False)


def test_a_round_trip_does_not_ignore_flags():
    program = kit.Program.from_onnx(NEG)
    assert kit.check(program, TVM, mode="round-trip", flags=["--no.such=1"]).verdict == "untested"
    outcome = kit.check(program, TVM, mode="round-trip", flags=["--pipeline=zero"], opt_level=3)
    assert outcome.verdict == "ok" and len(outcome.notes) == 2


def test_converting_the_opset_keeps_local_functions():
    text = """<ir_version: 8, opset_import: ["" : 13, "local" : 1]>
    m (float[2] x) => (float[2] y) { y = local.Twice(x) }
    <domain: "local", opset_import: ["" : 13]> Twice (a) => (b) { b = Add(a, a) }"""
    program = kit.Program.from_onnx(text, opset=17, inputs=[[1, 2]])
    onnx.checker.check_model(onnx.load_model_from_string(program.source))
    assert kit.check(program, backend="vmvx").outputs[0].tolist() == [2, 4]


def test_the_memory_limit_holds_for_the_reference():
    graph = """m (float[1] x) => (float y) <int64[2] s = {20000, 20000}> {
        big = Expand(x, s) e = Exp(big) y = ReduceMax<keepdims = 0>(e) }"""
    outcome = kit.check(kit.Program.from_onnx(onnx_text(graph)), memory=1)
    assert outcome.verdict == "untested" and "the reference passed the limit" in outcome.message


def test_compilers_with_different_backends_share_a_grid():
    flags = ["--iree-hal-target-backends=vmvx"]
    grid = kit.sweep(kit.Program.from_onnx(NEG), ["iree@local", TVM], flags=flags)
    assert grid.verdicts() == {"iree@local": "ok", TVM: "untested"}
    assert grid._repr_html_().count("data-verdict") == 2


def test_a_post_release_of_tvm_starts():
    assert kit.check(kit.Program.from_onnx(NEG), "tvm@0.25.0.post1").verdict == "ok"


def test_a_terminated_triage_leaves_what_it_had(tmp_path):
    model = kit.Case("iree-22687-buried").folder / "model.onnxtxt"
    arguments = ["triage", model, "--on", "iree@3.9.0", "--no-cache", "-o", tmp_path / "out"]
    with subprocess.Popen(command(*arguments), stderr=subprocess.PIPE, text=True) as run:
        wait_until(Path(tmp_path / "out" / "private" / "case.toml").exists)
        run.terminate()
        assert "What was found so far" in run.communicate()[1]
    assert run.returncode == 128 + signal.SIGTERM
    assert kit.Case(tmp_path / "out").verdicts == {"iree@3.9.0": "wrong"}
