"""One sweep over several compilers, and who disagrees with whom."""

import fake
import pytest

import kit
from kit.compilers.registry import compilers


@pytest.fixture
def three_compilers(monkeypatch):
    with fake.installed("ny"):
        for name, history in {"sound": "yn", "broken": "y"}.items():
            other = fake.FakeCompiler(history)
            other.name = name
            monkeypatch.setitem(compilers(), name, other)
        yield


def sides(sweep):
    return [[outcome.toolchain for outcome in group] for group in sweep.groups]


@pytest.mark.parametrize("expected", [None, [[-2000]]])
def test_all_is_the_newest_release_of_each_that_takes_the_format(three_compilers, expected):
    program = fake.program(fake.TRIGGER).replace(expected=expected)
    sweep = kit.sweep(program, "all", cache=False)
    assert sweep.verdicts() == {"fake@1.0.0": "wrong", "sound@1.0.0": "ok", "broken@0.0.0": "wrong"}
    assert sides(sweep) == [["fake@1.0.0", "broken@0.0.0"], ["sound@1.0.0"]]
    assert "expected -2000" in sweep["fake@1.0.0"].message
    assert "disagree with each other" in sweep._repr_html_()


def test_compilers_that_agree_are_one_group(three_compilers):
    sweep = kit.sweep(fake.program("inc"), ["all", "fake@0.0.0"], cache=False)
    assert [len(group) for group in sweep.groups] == [4]
    assert "disagree" not in sweep._repr_html_()


def test_the_releases_of_one_compiler_are_left_to_their_reference(three_compilers):
    assert kit.sweep(fake.program(fake.TRIGGER), "fake", cache=False).groups == []
