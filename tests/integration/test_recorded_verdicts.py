import pytest

import kit
from kit.cases.completeness import shortcomings


@pytest.mark.parametrize("case", kit.list_cases(), ids=lambda case: case.name)
def test_the_bug_and_its_fix(case, pytestconfig):
    on = None if pytestconfig.option.thorough else [case.affected, case.fixed or case.affected]
    verification = kit.verify(case, on)
    assert verification.holds and not verification.untested, verification.outcomes


@pytest.mark.parametrize("case", kit.list_cases(), ids=lambda case: case.name)
def test_the_record_meets_the_manuals_rules(case):
    assert shortcomings(case) == []
