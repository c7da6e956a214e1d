import pytest

import kit
from kit.cases.completeness import shortcomings


@pytest.mark.parametrize("case", kit.list_cases(), ids=lambda case: case.name)
def test_the_releases_beside_each_change(case):
    verification = kit.verify(case)
    assert verification.holds and not verification.untested, verification.outcomes


@pytest.mark.parametrize("case", kit.list_cases(), ids=lambda case: case.name)
def test_the_record_meets_the_manuals_rules(case):
    assert shortcomings(case) == []
