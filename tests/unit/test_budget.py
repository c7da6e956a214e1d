import math
from functools import partial

import fake
import pytest
from fake import release

import kit
from kit.analysis.reduce import reducer
from kit.execution.budget import OutOfTime, seconds_left, time_budget
from kit.execution.parallel import gather
from kit.execution.process import run_process

MOMENT = 1e-3


@pytest.mark.parametrize("minutes", [0, -1, math.nan, "5", True])
def test_a_bad_budget_is_refused(minutes):
    with pytest.raises(kit.KitError, match="above 0"), time_budget(minutes):
        pass


def test_it_stops_the_processes_of_every_thread():
    sleep = partial(run_process, ["sleep", "600"], seconds=600)
    with pytest.raises(OutOfTime), time_budget(MOMENT):
        gather([sleep, sleep])
    assert run_process(["true"], seconds=600).ok


def test_the_budget_that_ends_first_holds():
    with time_budget(10):
        with time_budget(1000), time_budget(None):
            assert seconds_left() <= 600
        with time_budget(1):
            assert seconds_left() <= 60
        assert seconds_left() > 60
    assert seconds_left() == math.inf


def test_reduce_keeps_the_best_so_far(tmp_path, monkeypatch):
    program, output = fake.program(f"{'inc ' * 20}{fake.TRIGGER} inc"), tmp_path / "small.chain"

    def spent_once_smaller():
        if output.read_bytes() != program.source:
            raise OutOfTime

    monkeypatch.setattr(reducer, "require_time", spent_once_smaller)
    with fake.installed("y"):
        result = kit.reduce(program, release(0), output=output, minutes=60, cache=False)
    assert result.to_json()["out_of_time"] and not result.interrupted
    assert repr(result).startswith("Ran out of time") and result.nodes < 23
    assert output.read_bytes() == result.program.source
