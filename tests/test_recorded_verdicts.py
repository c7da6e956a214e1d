import pytest

import kit


@pytest.mark.parametrize("case", kit.list_cases(), ids=lambda case: case.name)
def test_the_releases_beside_each_change(case):
    verification = kit.verify(case)
    assert verification.holds and not verification.untested, verification.outcomes
    assert case.verdicts[case.affected].failed
    assert case.fixed is None or not case.verdicts[case.fixed].failed
