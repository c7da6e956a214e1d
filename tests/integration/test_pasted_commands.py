import pytest
from support import ADD, SUB_FOLD, add, cli, cli_json, sub_fold

import kit

VMVX = "iree-compile m.mlir --iree-hal-target-backends=vmvx"


def compile_line(outcome):
    return next(line for line in outcome.commands if line.startswith("iree-compile"))


def test_nothing_reaches_a_shell(tmp_path):
    with pytest.raises(kit.KitError, match="needs a shell"):
        kit.check(sub_fold(), command=f'iree-compile "--x=$(touch {tmp_path}/ran)"')
    for text in ("", "gcc x.c"):
        with pytest.raises(kit.KitError, match="no iree-compile"):
            kit.check(sub_fold(), command=text)
    assert kit.check(sub_fold(), command=f"{VMVX}; touch {tmp_path}/ran").verdict == "ok"
    assert not (tmp_path / "ran").exists()


def test_a_new_spelling_on_an_old_release(tmp_path):
    (tmp_path / "m.mlir").write_text(SUB_FOLD)
    (tmp_path / "c.txt").write_text(f"\ufeff{VMVX} --iree-opt-level=O2")
    values = ["--input", "4xf32=1", "--expect", "4xf32=-1", "--command", "@c.txt"]
    result = cli_json("check", "m.mlir", "--on", "iree@3.0", *values, cwd=tmp_path)
    assert (result["verdict"], result["backend"]) == ("wrong", "vmvx")
    assert "O2 was dropped" in result["notes"][0]


@pytest.mark.parametrize("backend", ["llvm-cpu", "cuda"])
def test_a_command_without_a_target_gains_none(backend):
    outcome = kit.check(add(), command=f"iree-compile --iree-hal-target-backends={backend}")
    assert outcome.verdict == "ok" and "-cpu=" not in compile_line(outcome)
    assert "sm_" not in compile_line(outcome)


def test_two_devices_are_compiled_for_and_run_on():
    moved = "%m = flow.tensor.transfer %a : tensor<4xf32> to #hal.device.promise<@b>\n  %sum"
    text = ADD.replace("%sum", moved, 1).replace("addf %a", "addf %m")
    devices = "--iree-hal-target-device=a=local[0] --iree-hal-target-device=b=local[1]"
    command = f"iree-compile {devices} --iree-hal-local-target-device-backends=vmvx"
    program = kit.Program.from_mlir(text, inputs=["4xf32=1"] * 2, expected=["4xf32=2"])
    outcome = kit.check(program, command=command)
    assert (outcome.verdict, outcome.backend) == ("ok", "vmvx"), outcome
    assert "a=local[0]" in compile_line(outcome) and "b=local[1]" in compile_line(outcome)


def test_an_explicit_default_backend_is_not_lost():
    outcome = kit.check(sub_fold(), "iree@3.4.0", "llvm-cpu", command=VMVX)
    assert (outcome.backend, outcome.verdict) == ("llvm-cpu", "ok")
    assert "vmvx, was replaced" in outcome.notes[0]
    with pytest.raises(kit.KitError, match="The flags choose vmvx"):
        kit.check(sub_fold(), backend="llvm-cpu", flags=["--iree-hal-target-backends=vmvx"])


def test_a_repeated_option_is_swept_or_refused(tmp_path):
    (tmp_path / "m.mlir").write_text(ADD)
    arguments = [tmp_path / "m.mlir", "--backend", "vmvx", "--opt-level", "O0", "--opt-level", "3"]
    rows = cli_json("sweep", *arguments)
    assert [row["options"]["opt_level"] for row in rows] == ["O0", "O3"]
    assert "vmvx --opt-level=O3" in cli("sweep", *arguments).stdout
    refused = cli("check", *arguments)
    assert refused.returncode == 2 and "one --opt-level" in refused.stderr
    assert "--seed is given 2 times" in cli("check", arguments[0], "--seed=1", "--seed=2").stderr


def test_a_sweep_over_options_has_a_column_for_each():
    grid = kit.sweep(add(), backend="vmvx", opt_level=["O0", "O3"])
    assert grid.verdicts("vmvx --opt-level=O0") == {"iree@local": "ok"}
    assert list(grid.frame.opt_level) == ["O0", "O3"] and "--opt-level=O3" in grid._repr_html_()
    with pytest.raises(kit.KitError, match="Name one"):
        grid.verdicts()
