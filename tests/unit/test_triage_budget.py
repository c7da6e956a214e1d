import fake
import pytest

import kit
from kit.execution.budget import OutOfTime
from kit.reports import triage as module


@pytest.mark.parametrize(("step", "has_bisection"), [("bisect_bug", False), ("assign_blame", True)])
def test_when_the_time_runs_out_the_folder_has_what_was_found(
    step, has_bisection, tmp_path, monkeypatch
):
    def out_of_time(*arguments, **keywords):
        raise OutOfTime

    monkeypatch.setattr(module, step, out_of_time)
    program = fake.program(f"inc inc {fake.TRIGGER} inc")
    with fake.installed("yn"):
        result = kit.triage(
            program, tmp_path / "out", fake.release(0), minutes=0.5, cache=False, keep_private=True
        )
        assert "The time ran out" in repr(result) and "The time ran out" in result._repr_html_()
    assert result.out_of_time and result.reduction.nodes == 2 and result.blame is None
    assert (result.to_json()["bisect"] is not None) == has_bisection
    assert "unfinished" in (result.folder / "report.md").read_text()
