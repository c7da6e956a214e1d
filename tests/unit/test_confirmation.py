"""A compiler is wrong only where two references agree against it."""

import numpy as np
import pytest

from kit.core.judging.compare import Judge
from kit.core.judging.confirmation import confirm
from kit.core.judging.reference import Reference
from kit.core.options import Options

GOT = (np.float32([1, 2]),)


def reference(name, values, **fields):
    return Reference((np.float32(values),), name, **fields)


def confirmed(first, others):
    judge = Judge(first, Options(), lambda: [None])
    return confirm(judge, GOT, judge.judge(GOT), others)


@pytest.mark.parametrize("others", [[], [[1, 2]], [[1, 7]]])
def test_one_reference_alone_is_undecided_and_shows_both_values(others):
    _, judgement = confirmed(reference("a", [1, 5]), [reference("b", each) for each in others])
    assert judgement.verdict == "compiled"
    assert "got 2.0, expected 5.0" in judgement.message


def test_one_that_sides_with_the_compiler_has_no_veto():
    others = [reference("b", [1, 2]), reference("c", [1, 5])]
    _, judgement = confirmed(reference("a", [1, 5]), others)
    assert (judgement.verdict, judgement.confirmed_by) == ("wrong", "c")


def test_two_later_references_outvote_the_first():
    others = [reference("b", [1, 7]), reference("c", [1, 7])]
    deciding, judgement = confirmed(reference("a", [1, 5]), others)
    assert (deciding.origin, judgement.verdict, judgement.confirmed_by) == ("b", "wrong", "c")


def test_two_builds_of_the_compiler_itself_are_not_two_references():
    others = [reference(name, [1, 7], is_independent=False) for name in "bc"]
    assert confirmed(reference("a", [1, 5]), others)[1].verdict == "compiled"


def test_only_the_values_that_both_dispute_are_wrong():
    _, judgement = confirmed(reference("a", [4, 5]), [reference("b", [1, 5])])
    assert judgement.mismatches[0].tolist() == [False, True]


def test_no_more_references_are_asked_than_needed():
    others = iter([reference("b", [1, 5]), reference("c", [1, 5])])
    confirmed(reference("a", [1, 5]), others)
    assert [each.origin for each in others] == ["c"]
