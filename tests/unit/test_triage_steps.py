"""Whenever a triage is stopped, the folder holds what was found."""

import contextlib
import shutil
import threading
import tomllib
from dataclasses import replace

import fake
import pytest
from fake import release

import kit
from kit.core.progress import reporting_to

PRIVATE = fake.program(f"inc inc {fake.TRIGGER} inc")
PROGRAM = replace(PRIVATE, is_public=True)


def triage(folder, stop_at=None, program=PROGRAM, **options):
    def listen(message):
        if stop_at and stop_at in message:
            raise KeyboardInterrupt

    with fake.installed("nyyn", guilty_pass="third"), reporting_to(listen):
        return kit.triage(program, folder, release(2), execute=False, cache=False, **options)


def record(folder):
    return tomllib.loads((folder / "case.toml").read_text())


@pytest.mark.parametrize(("stop_at", "releases"), [("steps left", 1), ("handing snapshot", 4)])
def test_an_interrupt_leaves_a_case_that_can_be_finished(tmp_path, stop_at, releases):
    with pytest.raises(KeyboardInterrupt) as stop:
        triage(tmp_path, stop_at)
    assert str(tmp_path) in stop.value.__notes__[0]
    assert len(record(tmp_path)["verdicts"]) == releases and "guilty_pass" not in record(tmp_path)
    assert len(fake.parse((tmp_path / "model.chain").read_bytes())[0]) < 5
    assert "unfinished" in (tmp_path / "report.md").read_text()
    triage(tmp_path, overwrite=True)
    assert record(tmp_path)["guilty_pass"] == "third"


def test_overwriting_keeps_the_users_files_and_until_the_end_the_earlier_triage(tmp_path):
    triage(tmp_path)
    mine = ["input_0_original.npy", "expected_1_from_customer.csv", "expected_1.npy"]
    for name in mine:
        (tmp_path / name).write_text("mine")
    with pytest.raises(KeyboardInterrupt):
        triage(tmp_path, "steps left", overwrite=True)
    assert record(tmp_path)["guilty_pass"] == "third"
    assert list(tmp_path.glob("private/unfinished-*/case.toml"))
    triage(tmp_path, overwrite=True)
    assert not (tmp_path / "private").exists()
    assert [(tmp_path / name).read_text() for name in mine] == ["mine"] * 3


def test_the_users_predicate_is_followed_through(tmp_path):
    result = triage(tmp_path, interesting=lambda outcome: outcome.verdict == "wrong")
    assert (result.bisection.first_bad, result.reduction.nodes) == (release(1), 2)


def contents(folder):
    return {str(p.relative_to(folder)): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


@pytest.mark.parametrize("name", ["case.toml", "report.md", "model.chain", "input_0.npy"])
def test_an_edited_file_is_not_overwritten(tmp_path, name):
    triage(tmp_path)
    with open(tmp_path / name, "a") as file:
        file.write("# mine\n")
    before = contents(tmp_path)
    with pytest.raises(kit.KitError, match=f"{name} was edited"):
        triage(tmp_path, overwrite=True)
    assert contents(tmp_path) == before


def test_a_hand_written_case_is_not_overwritten(tmp_path):
    folder = shutil.copytree(kit.Case("vmvx-sub-fold").folder, tmp_path / "case")
    before = contents(folder)
    with pytest.raises(kit.KitError, match="the kit did not write it"):
        triage(folder, overwrite=True)
    assert contents(folder) == before


def test_a_triage_does_not_replace_its_own_input(tmp_path):
    triage(tmp_path)
    with fake.installed("y"):
        program = PROGRAM.replace(inputs=[tmp_path / "input_0.npy"])
    with pytest.raises(kit.KitError, match=r"input_0\.npy is an input"):
        triage(tmp_path, program=program, overwrite=True)


def test_a_second_triage_keeps_out_of_a_folder_that_is_being_written(tmp_path):
    refusals = []

    def second():
        with pytest.raises(kit.KitError, match="Another triage") as refusal:
            kit.triage(PROGRAM, tmp_path, release(2), overwrite=True)
        refusals.append(refusal)

    def listen(message):
        if "steps left" in message:
            (thread := threading.Thread(target=second)).start()
            thread.join()

    with fake.installed("nyyn", guilty_pass="third"), reporting_to(listen):
        kit.triage(PROGRAM, tmp_path, release(2), execute=False, cache=False)
    assert refusals and record(tmp_path)["guilty_pass"] == "third"


@pytest.mark.parametrize("stop_at", ["steps left", None])
def test_a_program_that_was_not_made_neutral_stays_in_private(tmp_path, stop_at):
    """This format cannot be."""
    with contextlib.suppress(KeyboardInterrupt):
        result = triage(tmp_path, stop_at, PRIVATE)
        assert result.needs_private and "The report needs" in repr(result)
    assert {path.name for path in tmp_path.iterdir()} == {"private", "report.md", "repro.sh"}
    report = (tmp_path / "report.md").read_text()
    assert "held back" in report and "double" not in report and "100" not in report
    with fake.installed("nyyn"):
        assert kit.Case(tmp_path).is_withheld


def test_keeping_private_and_then_not_leaves_nothing_behind(tmp_path):
    triage(tmp_path, program=PRIVATE, keep_private=True)
    assert (tmp_path / "model.chain").exists() and not (tmp_path / "private").exists()
    triage(tmp_path, program=PRIVATE, overwrite=True)
    assert {path.name for path in tmp_path.iterdir()} == {"private", "report.md", "repro.sh"}
