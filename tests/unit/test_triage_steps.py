"""Whenever a triage is stopped, the folder holds what was found."""

import tomllib

import fake
import pytest
from fake import release

import kit
from kit.core.progress import reporting_to

PROGRAM = fake.program(f"inc inc {fake.TRIGGER} inc")


def triage(folder, stop_at=None, **options):
    def listen(message):
        if stop_at and stop_at in message:
            raise KeyboardInterrupt

    with fake.installed("nyyn", guilty_pass="third"), reporting_to(listen):
        return kit.triage(PROGRAM, folder, release(2), execute=False, cache=False, **options)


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
    assert list(tmp_path.glob("unfinished-*/case.toml"))
    triage(tmp_path, overwrite=True)
    assert [(tmp_path / name).read_text() for name in mine] == ["mine"] * 3


def test_the_users_predicate_is_followed_through(tmp_path):
    result = triage(tmp_path, interesting=lambda outcome: outcome.verdict == "wrong")
    assert (result.bisection.first_bad, result.reduction.nodes) == (release(1), 2)
