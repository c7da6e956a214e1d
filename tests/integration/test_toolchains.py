import os
import subprocess

import pytest
from support import ADD, add, cli, cli_json, command, own_build, sub_fold, wait_until

import kit


def test_installs_survive_a_kill_and_a_rival(tmp_path):
    """On a release that the kit has no entry for."""
    (tmp_path / "add.mlir").write_text(ADD)
    place = {"KIT_TOOLCHAIN_DIR": str(tmp_path / "toolchains")}
    install = command("toolchains", "install", "iree@3.7.1")

    def installed():
        rows = cli_json("toolchains", "list", **place)
        return {row["toolchain"]: row["bytes"] for row in rows if row["installed"]}

    victim = subprocess.Popen(install, env={**os.environ, **place})
    wait_until(lambda: list(tmp_path.glob("toolchains/*/.staging/*/bin/python")))
    victim.kill()
    victim.wait()
    assert installed() == {}

    rivals = [subprocess.Popen(install, env={**os.environ, **place}) for _ in range(2)]
    assert [rival.wait(600) for rival in rivals] == [0, 0]
    assert installed()["iree@3.7.1"] > 100e6

    both = ["--on", "iree@3.7.1", "--on", "iree@3.8.0"]
    offline = cli_json("sweep", tmp_path / "add.mlir", *both, UV_OFFLINE=1, **place)
    assert [(row["verdict"], row["runs"]) for row in offline] == [("ok", 3), ("untested", 0)]
    assert "could not be installed" in offline[1]["message"]

    assert cli("toolchains", "remove", "iree@3.7.1", **place).returncode == 0
    assert installed() == {}
    assert not list(tmp_path.rglob("libIREECompiler.so"))


def test_a_rebuilt_compiler_is_a_new_one(tmp_path):
    mine = own_build(tmp_path / "my build", "iree@3.4.0")
    assert kit.check(sub_fold(), mine, "vmvx").verdict == "wrong"
    assert kit.check(sub_fold(), mine, "vmvx").cached
    own_build(tmp_path / "my build", "iree@3.5.0")
    assert kit.check(sub_fold(), mine, "vmvx").verdict == "ok"


def test_a_build_that_does_not_start_is_untested(tmp_path):
    mine = own_build(tmp_path)
    (tmp_path / "tools" / "iree-compile").write_text("#!/bin/sh\necho 'no libIREE' >&2; exit 127\n")
    outcome = kit.check(add(), mine)
    assert outcome.verdict == "untested" and "does not start" in outcome.message


def test_a_folder_without_a_compiler_is_a_mistake(tmp_path):
    with pytest.raises(kit.KitError, match="no iree-compile"):
        kit.check(add(), f"iree@{tmp_path}")
