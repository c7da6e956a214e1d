import os
import subprocess

import numpy as np
import onnx
import pytest
from support import ADD, SUB_FOLD, add, onnx_text, own_build, sub_fold

import kit
from kit.compilers.iree.flags import compile_flags
from kit.compilers.iree.tools import locate
from kit.compilers.registry import select_one
from kit.core.options import Options
from kit.execution.install import environment_of


def test_every_release_runs_and_results_stream():
    seen = []
    grid = kit.sweep(sub_fold(), "iree", "vmvx", on_result=seen.append)
    assert list(grid.frame.verdict) == ["wrong"] * 6 + ["ok"] * 10
    assert sorted(o.toolchain for o in seen) == sorted(grid.verdicts())
    assert (grid["iree@3.4"].signature, grid["iree@3.4"].runs) == ("values", 1)
    assert (grid["iree@3.5"].signature, grid["iree@3.5"].runs) == (None, 3)


def test_another_toolchain_as_the_reference():
    program = kit.Program.from_mlir(SUB_FOLD, reference="iree@3.14.0")
    grid = kit.sweep(program, "iree@3.4..3.5", "vmvx")
    assert [(o.verdict, o.reference) for o in grid] == [
        ("wrong", "iree@3.14.0"),
        ("ok", "iree@3.14.0"),
    ]


def test_gpu_backends_compile_everywhere():
    for outcome in kit.sweep(
        add(), ["iree@2.9.0", "iree@3.11.0", "iree@3.14.0"], ["vulkan", "hip", "cuda"]
    ):
        assert outcome.verdict == "ok" or "this machine" in outcome.message, outcome
        assert outcome.verdict in ("ok", "compiled")


def test_code_for_another_architecture_is_only_compiled():
    flags = ["--iree-llvmcpu-target-triple=riscv64", "--iree-llvmcpu-target-cpu-features=+m,+f,+d"]
    outcome = kit.check(add(), flags=[*flags, "--iree-llvmcpu-target-abi=lp64d"])
    assert (outcome.verdict, "riscv64" in outcome.message) == ("compiled", True), outcome


@pytest.mark.parametrize(
    ("release", "options", "flag"),
    [
        ("3.10", {"backend": "hip"}, "--iree-hip-target=gfx942"),
        ("3.12", {"backend": "hip", "target": "gfx90a"}, "--iree-rocm-target=gfx90a"),
        ("3.3", {"opt_level": "O3"}, "--iree-opt-level=O3"),
        ("3.8", {"data_tiling": "early"}, "--iree-opt-data-tiling=true"),
        ("3.9", {"data_tiling": "early"}, "--iree-global-opt-data-tiling=true"),
        ("3.6", {"data_tiling": "late"}, "--iree-dispatch-creation-experimental-data-tiling=true"),
        ("3.7", {"data_tiling": "late"}, "--iree-dispatch-creation-data-tiling=true"),
        ("3.7", {"data_tiling": "late"}, "--iree-opt-data-tiling=false"),
    ],
)
def test_portable_options_are_spelled_for_the_release(release, options, flag):
    known = locate(select_one(f"iree@{release}")).knows
    assert flag in compile_flags(Options.of({"backend": "llvm-cpu", **options}), known, pytest.fail)


@pytest.mark.parametrize(
    ("flag", "verdict"),
    [
        ("--iree-hal-target-backends=vmvx", "ok"),
        ("--iree-hal-local-target-device-backends=vmvx", "ok"),
        ("--iree-hal-target-device=local", "ok"),
        ("--iree-hal-target-backends=metal-spirv", "compiled"),
        ("--compile-to=flow", "compiled"),
    ],
)
def test_raw_flags_that_choose_what_is_built(flag, verdict):
    assert kit.check(add(), flags=[flag]).verdict == verdict


@pytest.mark.parametrize(
    ("outside", "use"),
    [
        (
            "func.func private @other.f(tensor<4xf32>) -> tensor<4xf32>",
            "call @other.f(%a) : (tensor<4xf32>) ->",
        ),
        (
            'util.global private @w = #stream.parameter.named<"model"::"w"> : tensor<4xf32>',
            "util.global.load @w :",
        ),
    ],
)
def test_a_module_that_needs_more_than_inputs_is_not_blamed(outside, use):
    text = outside + ADD.replace("arith.addf %a, %b :", use)
    outcome = kit.check(kit.Program.from_mlir(text), backend="vmvx")
    assert outcome.verdict == "compiled" and "needs more" in outcome.message, outcome


@pytest.mark.parametrize("name", ["my model:1/é", "Test-Model_2.0"])
def test_any_graph_name_runs(name):
    model = onnx.parser.parse_model(onnx_text("m (float[2] x) => (float[2] y) { y = Neg(x) }"))
    model.graph.name = name
    grid = kit.sweep(kit.Program.from_onnx(model), ["iree@2.9.0", "iree@local"], "vmvx")
    assert list(grid.frame.verdict) == ["ok", "ok"], grid


def test_an_option_that_a_release_lacks_is_dropped_with_a_note():
    outcome = kit.check(add(), "iree@3.2.0", "vmvx", opt_level=3)
    assert outcome.verdict == "ok" and "opt level O3 was dropped" in outcome.notes[0]


@pytest.mark.parametrize(
    "options",
    [
        {"flags": ["--iree-opt-level=O3"]},
        {"flags": ["--iree-opt-data-tiling=maybe"]},
        {"flags": ["--iree-preprocessing-pass-pipeline=builtin.module(no-such-pass)"]},
        {"passes": ["no-such-pass"]},
        {"target": "no-such-cpu"},
        {"memory": 0.01},
    ],
)
def test_what_says_nothing_is_untested_and_not_cached(options):
    outcomes = [kit.check(add(), "iree@2.9.0", **options) for _ in range(2)]
    assert [(o.verdict, o.cached, o.exit_status) for o in outcomes] == [
        ("untested", False, 125)
    ] * 2


def test_unknown_syntax_is_untested_but_a_verifiers_refusal_is_an_error():
    for on in ("iree@2.9.0", "iree@3.14.0"):
        unknown = kit.check(kit.Program.from_mlir(ADD.replace("addf", "nonesuch")), on)
        assert unknown.verdict == "untested" and "line 3" in unknown.message
        invalid = kit.check(kit.Program.from_mlir(ADD.replace("addf", "addi")), on)
        assert invalid.verdict == "compile-error" and "'arith.addi' op" in invalid.signature


def test_a_front_ends_refusal_names_the_operator():
    text = onnx_text("m (float[2,3] x) => (float[2,3] y) { y = Softmax(x) }", opset=11)
    outcome = kit.check(kit.Program.from_onnx(text))
    assert outcome.verdict == "compile-error" and "onnx.Softmax" in outcome.signature


def test_the_cache_key():
    program = add((2, 4, 6, 9))
    first, second = (kit.check(program, backend="vmvx") for _ in range(2))
    assert (first.cached, second.cached) == (False, True)
    assert second.to_json() == {**first.to_json(), "cached": True}
    assert second.mismatches[0].tolist() == [False, False, False, True]
    for change in ({"atol": 2}, {"cache": False}):
        assert not kit.check(program, backend="vmvx", **change).cached
    assert kit.check(add(), backend="vmvx").runs == 3
    assert kit.check(add(), backend="vmvx", repeat=4).runs == 4
    assert not kit.check(add((2, 4, 6, 10)), backend="vmvx").cached


def test_a_damaged_cache_entry_is_measured_again(tmp_path, monkeypatch):
    monkeypatch.setenv("KIT_CACHE_DIR", str(tmp_path))
    kit.check(add(), backend="vmvx")
    [entry] = tmp_path.rglob("*.npz")
    whole = entry.read_bytes()
    for damaged in (b"", whole[:200], whole.replace(b'"ok"', b'"no"')):
        entry.write_bytes(damaged)
        outcome = kit.check(add(), backend="vmvx")
        assert (outcome.verdict, outcome.cached) == ("ok", False)


def test_a_timeout_is_not_cached():
    program = kit.Case("iree-24585-pad-wrap").program()
    outcomes = [kit.check(program, timeout=2) for _ in range(2)]
    assert [(o.verdict, o.cached) for o in outcomes] == [("timeout", False)] * 2


def test_a_signal_in_the_runtime_is_not_a_compiler_crash(tmp_path):
    mine = own_build(tmp_path)
    (tmp_path / "tools" / "iree-run-module").write_text("#!/bin/sh\nkill -SEGV $$\n")
    outcome = kit.check(add(), mine, "vmvx")
    assert (outcome.verdict, outcome.signature) == ("runtime-error", "SIGSEGV")


def test_a_crash_is_named_by_its_own_frames_and_not_by_a_trampoline():
    outcome = kit.check(kit.Case("iree-empty-matmul-crash").program(), "iree@3.14.0")
    assert outcome.signature.partition(" < ")[0].endswith("::summarizeDispatchRegion")


def test_mode_passes_is_finished_by_the_named_toolchain():
    options = {"on": "iree@3.4.0", "backend": "vmvx", "passes": ["convert-elementwise-to-linalg"]}
    assert kit.check(sub_fold(), **options).verdict == "wrong"
    outcome = kit.check(sub_fold(), finisher="iree@3.5.0", **options)
    assert outcome.verdict == "ok"
    assert [line.split()[0] for line in outcome.commands] == [
        *("pip", "iree-opt", "pip", "iree-compile", "iree-run-module")
    ]


def test_compile_raises_the_verdict():
    with pytest.raises(kit.Failure, match="failed to legalize") as caught:
        case = kit.Case("iree-20022-vm-f64-compare")
        kit.compile(case.program(), case.affected, **case.options())
    assert caught.value.verdict == "compile-error"


def test_the_commands_work_without_the_kit(tmp_path):
    case = kit.Case("vmvx-sub-fold")
    outcome = kit.check(case.program(), case.affected, **case.options())
    case.program().save(tmp_path)
    tools = environment_of(select_one(case.affected)) / "bin"
    environment = {"PATH": f"{tools}:{os.defpath}"}
    for line in outcome.commands[1:]:
        subprocess.run(line, shell=True, check=True, cwd=tmp_path, env=environment)
    assert np.load(tmp_path / "output_0.npy").tolist() == [1] * 4
