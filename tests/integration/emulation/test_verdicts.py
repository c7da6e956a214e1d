"""What `check` says when it emulates, and when it cannot."""

import pytest
from integration.emulation.trust_programs import SAMPLES, matmul
from support import add, cli_json, own_build

import kit

RELEASE = "iree@3.5.0"


@pytest.fixture(autouse=True)
def no_real_gpu(monkeypatch):
    for variable in ("CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES"):
        monkeypatch.setenv(variable, "-1")


def test_every_view_says_that_it_was_emulated(tmp_path):
    grid = kit.sweep(add(), RELEASE, ["hip", "llvm-cpu"])
    assert [(o.verdict, o.emulated) for o in grid] == [("ok", True), ("ok", False)]
    assert grid.frame.emulated.tolist() == [True, False]
    assert "emulated" in repr(grid[0]) and "emulated" in repr(grid)
    arguments = ("check", SAMPLES["add"].program().save(tmp_path), "--on", RELEASE)
    assert cli_json(*arguments, "--backend", "cuda")["emulated"] is True


def test_without_a_c_compiler_a_program_is_only_compiled(monkeypatch):
    program = add(expected=(0, 0, 0, 0))
    with monkeypatch.context() as patch:
        patch.setenv("CC", "no-such-compiler")
        outcome = kit.check(program, RELEASE, "hip")
    assert outcome.verdict == "compiled" and "C compiler" in outcome.message
    assert kit.check(program, RELEASE, "hip").verdict == "wrong"


def test_an_instruction_that_is_not_modelled_is_named():
    outcome = kit.check(SAMPLES["matmul-64"].program(), RELEASE, "cuda")
    assert outcome.verdict == "compiled" and "tf32 is not modelled" in outcome.message


def test_a_target_chosen_by_a_raw_flag_is_not_taken_for_the_default():
    outcome = kit.check(add(), RELEASE, "hip", flags=["--iree-hip-target=gfx1100"])
    assert outcome.verdict == "compiled" and "gfx1100 is not modelled" in outcome.message


def test_a_stray_access_is_not_blamed_on_the_compiler():
    gather = SAMPLES["gather"].program()
    far_out = gather.replace(inputs=[gather.inputs[0], [10**6] * 5], expected=[[[0] * 24] * 5])
    outcome = kit.check(far_out, RELEASE, "cuda")
    assert outcome.verdict == "compiled" and "read outside" in outcome.message


def test_a_call_that_the_driver_lacks_is_not_a_runtime_error(tmp_path):
    build = own_build(tmp_path, RELEASE)
    runner = tmp_path / "tools" / "iree-run-module"
    runner.write_text(runner.read_text().replace('"$@"', '--hip_dylib_path=file:libm.so.6 "$@"'))
    outcome = kit.check(add(), build, "hip")
    assert outcome.verdict == "compiled" and "not found in library" in outcome.message


def test_slow_emulation_is_not_a_hang():
    program = matmul(*["2048,2048"] * 3).program()
    outcome = kit.check(program, RELEASE, "hip", timeout=8)
    assert outcome.verdict == "compiled" and "emulator was still running" in outcome.message


def test_a_program_without_kernels_runs():
    identity = "func.func @main(%x: tensor<2xf32>) -> tensor<2xf32> { return %x : tensor<2xf32> }"
    assert kit.compile(kit.Program.from_mlir(identity), RELEASE, "hip").run([1, 2]).tolist() == [
        1,
        2,
    ]


def test_the_users_own_dump_flag_still_works(tmp_path):
    flag = f"--iree-hal-dump-executable-intermediates-to={tmp_path}"
    assert kit.check(add(), RELEASE, "hip", flags=[flag]).verdict == "ok"
    assert sorted(path.suffixes[0] for path in tmp_path.glob("*.ll")) == [".linked", ".optimized"]
