import pytest

import kit
from kit.compilers.registry import select
from kit.views.case_charts import LAYERS


@pytest.mark.parametrize("case", kit.list_cases(), ids=lambda case: case.name)
def test_the_releases_beside_each_change(case):
    verification = kit.verify(case)
    assert verification.holds and not verification.untested, verification.outcomes
    assert case.verdicts[case.affected].failed
    assert case.fixed is None or not case.verdicts[case.fixed].failed


@pytest.mark.parametrize("case", kit.list_cases(), ids=lambda case: case.name)
def test_the_record_is_whole_and_readable(case):
    assert case.symptom and case.cause and case.links
    assert case.layer in LAYERS
    releases = select(case.affected.partition("@")[0])
    assert set(map(str, releases)) <= case.verdicts.keys()
    assert (case.status == "open") == (case.fixed is None)
    assert all(path.read_text(encoding="utf-8") for path in case.folder.iterdir())
