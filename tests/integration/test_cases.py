import shutil

import pytest
from support import cli, cli_json, own_build

import kit


@pytest.fixture
def copy(tmp_path):
    folder = shutil.copytree(kit.Case("vmvx-sub-fold").folder, tmp_path / "mine")

    def edited(old, new):
        path = folder / "case.toml"
        assert old in path.read_text()
        path.write_text(path.read_text().replace(old, new))
        return folder

    return edited


def test_listing_and_verifying():
    assert "vmvx-sub-fold" in [case["name"] for case in cli_json("cases")]
    [result] = cli_json("verify", "vmvx-sub-fold")
    rows = [(o["toolchain"], o["verdict"], o["cached"]) for o in result["outcomes"]]
    assert rows == [("iree@3.4.0", "wrong", False), ("iree@3.5.0", "ok", False)]


def test_a_table_that_no_longer_holds_exits_1(copy):
    finished = cli(
        "verify", copy('"iree@3.5.0" = "ok"', '"iree@3.5.0" = "wrong"'), "--on", "iree@3.5"
    )
    assert finished.returncode == 1 and "NO LONGER HOLDS" in finished.stdout


def test_failing_for_another_reason_does_not_hold(copy):
    assert not kit.verify(copy("got 1.0", "got 7.0"), "iree@3.4.0").holds


def test_offline_nothing_is_claimed(tmp_path):
    finished = cli("verify", "vmvx-sub-fold", KIT_TOOLCHAIN_DIR=tmp_path, UV_OFFLINE=1)
    assert finished.returncode == 0 and "not verified (2 untested)" in finished.stdout


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ("format = 1", "format = 3", "Upgrade the kit"),
        ("format = 1", "", "format: Field required"),
        ("backend =", "backnd =", "config: There is no option 'backnd'"),
        ('= "wrong"', '= "bad"', "verdicts.iree@2.9.0"),
        ('layer = "vm"', "layer = vm", "line 7"),
        ("model.onnxtxt", "../model.onnxtxt", "outside its folder"),
    ],
)
def test_a_slip_in_a_case_file_is_named(copy, old, new, complaint):
    with pytest.raises(kit.KitError, match=complaint):
        kit.Case(copy(old, new)).program()


@pytest.mark.parametrize(("release", "bug"), [("3.4.0", "present"), ("3.14.0", "absent")])
def test_a_developer_learns_which_bugs_their_build_has(tmp_path, release, bug):
    build = own_build(tmp_path, f"iree@{release}")
    arguments = ["verify", "vmvx-sub-fold", "tvm-19543-sign-nan", "--on", build]
    mine, other_compiler = cli_json(*arguments)
    assert [o["bug"] for o in mine["outcomes"]] == [bug] and not other_compiler["outcomes"]
    finished = cli(*arguments)
    assert finished.returncode == 0
    assert f"has {int(bug == 'present')} of 1 known bugs" in finished.stdout


def test_another_failure_is_not_taken_for_the_bug(copy):
    case = kit.Case(copy('"iree@3.4.0" = "wrong"', '"iree@3.4.0" = "crash"'))
    verification = kit.verify(case, "iree@3.3.0")
    assert verification.bug(verification.outcomes[0]) == "other failure"


def test_an_unreleased_build_gets_the_newest_variant(copy):
    variant = '[[variants]]\non = "iree@3.9.0.."\nflags = ["--new"]\n[verdicts]'
    case = kit.Case(copy("[verdicts]", variant))
    assert case.options("iree@local")["flags"] == case.options("iree@9.0.0")["flags"] == ["--new"]
    assert "flags" not in case.options("iree@3.8.0")


def test_a_release_that_was_recorded_as_untested_cannot_contradict_the_record():
    verification = kit.verify("iree-while-fewer-results", "iree@3.10.0")
    [outcome] = verification.outcomes
    assert outcome.verdict.failed and verification.status(outcome) == "unrecorded"
    assert verification.holds
