import pytest

import kit
from kit.cases.completeness import shortcomings


@pytest.mark.parametrize("case", kit.list_cases(), ids=lambda case: case.name)
def test_the_releases_beside_each_change(case):
    # Each jaxlib takes 450 MB and ten seconds to install and start, so CI has only a few.
    is_xla = case.affected.startswith("xla@")
    verification = kit.verify(
        case, [case.affected, case.fixed or case.affected] if is_xla else None
    )
    assert verification.holds and not verification.untested, verification.outcomes


@pytest.mark.parametrize("case", kit.list_cases(), ids=lambda case: case.name)
def test_the_record_meets_the_manuals_rules(case):
    assert shortcomings(case) == []
