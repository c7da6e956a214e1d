"""Which evidence blame goes by, and what it keeps when it is cut short."""

import fake
import pytest
from fake import release

import kit
from kit.analysis.blame import search
from kit.analysis.blame.evidence import Evidence, strongest
from kit.analysis.blame.result import Blame, Method
from kit.execution.budget import OutOfTime

FAILURE = kit.Outcome("fake@0.0.0", "cpu", kit.Verdict.COMPILE_ERROR)
PROGRAM = fake.program(f"inc {fake.TRIGGER} inc")


def evidence(method, *candidates, **fields):
    name = candidates[0] if len(candidates) == 1 else None
    return Evidence(Blame(FAILURE, f"By {method}.", Method(method), name, candidates), **fields)


DETECTED = evidence("detected", "last")


def test_a_guess_is_only_mentioned_beside_where_the_error_was_detected():
    best = strongest([DETECTED, evidence("comparison", "early", is_guess=True)]).blame
    assert (best.pass_name, best.method) == ("last", "detected") and "early" in best.summary


def test_a_guess_stands_once_the_detecting_pass_is_cleared():
    guess = evidence("comparison", "early", is_guess=True, clears_detecting_pass=True)
    best = strongest([DETECTED, guess]).blame
    assert (best.pass_name, best.proved) == ("early", False)


def test_a_proof_outranks_what_came_before_it():
    found = [DETECTED, evidence("option", "early"), evidence("replay", "middle")]
    assert strongest(found).blame.cause.name == "middle"


def test_the_fewest_candidates_win():
    found = [evidence("hand-over", *"abc"), evidence("interpreter", *"ab"), evidence("none")]
    assert strongest(found).blame.candidates == ("a", "b")


def test_the_release_with_the_fix_is_preferred_to_a_nearer_one():
    with fake.installed("nyyyn", guilty_pass="third"):
        result = kit.blame(PROGRAM, release(1), cache=False).to_json()
    assert result["good"] == release(4)
    assert result["cause"] == {"kind": "pass", "name": "third"}


def test_the_other_side_is_tried_before_giving_up(monkeypatch):
    compile = fake.FakeBuild.compile

    def refusing_snapshots(build, program, job):
        if build.is_the_fix and program.text.split()[0] in fake.PASSES:
            raise kit.Failure(kit.Verdict.COMPILE_ERROR, "new syntax", "new syntax")
        return compile(build, program, job)

    monkeypatch.setattr(fake.FakeBuild, "is_the_fix", property(lambda b: b.state == "f"), False)
    monkeypatch.setattr(fake.FakeBuild, "compile", refusing_snapshots)
    with fake.installed("nyf", guilty_pass="third"):
        result = kit.blame(PROGRAM, release(1), cache=False)
    assert (result.proved_pass, result.good) == ("third", release(0))


@pytest.mark.parametrize(
    ("stop", "flag"), [(KeyboardInterrupt, "interrupted"), (OutOfTime, "out_of_time")]
)
def test_the_pass_is_kept_when_the_search_for_the_place_is_cut_short(monkeypatch, stop, flag):
    def cut_short(*arguments):
        raise stop

    monkeypatch.setattr(search, "locate", cut_short)
    with fake.installed("yn", guilty_pass="third"):
        result = kit.blame(PROGRAM, release(0), cache=False)
    assert (result.proved_pass, result.location, getattr(result, flag)) == ("third", None, True)
