import fake
import pytest
from fake import PASSES, release
from hypothesis import given, settings
from hypothesis import strategies as st
from support import seeded

import kit

PROGRAM = fake.program(f"inc {fake.TRIGGER} inc")


@settings(seeded, max_examples=40)
@given(st.sampled_from(PASSES), st.sets(st.sampled_from(PASSES)))
def test_the_guilty_pass_is_named_or_is_among_the_candidates(guilty, stuck):
    with fake.installed("yn", guilty_pass=guilty, cannot_resume_after=tuple(stuck)):
        result = kit.blame(PROGRAM, release(0), where=False, cache=False)
    assert guilty in result.candidates and result.pass_name in (None, guilty)
    if not stuck:
        assert (result.pass_name, result.method) == (guilty, "hand-over")


def test_a_compiler_that_cannot_trace_says_so_and_still_names_the_nodes():
    with fake.installed("yn"):
        result = kit.blame(PROGRAM, release(0), cache=False)
        trace = kit.trace(PROGRAM, release(0))
    assert "lacks the capability Tracing" in result.summary and result.pass_name is None
    assert result.location.nodes == ("double", "neg")
    assert (trace.verdict, len(trace)) == ("untested", 0) and "Tracing" in trace.message


@pytest.mark.parametrize(
    ("options", "lack"),
    [({"passes": ["cse"]}, "RunningPasses"), ({"mode": "round-trip"}, "RoundTripping")],
)
def test_a_mode_that_needs_a_capability_names_it(options, lack):
    with fake.installed("n"):
        outcome = kit.check(PROGRAM, release(0), **options)
    assert (outcome.verdict, outcome.reason) == ("untested", "unsupported")
    assert lack in outcome.message


def test_an_option_that_a_compiler_lacks_is_not_dropped_in_silence():
    with fake.installed("n"):
        outcome = kit.check(PROGRAM, release(0), opt_level=3, cache=False)
    assert outcome.notes == ("opt level O3 was dropped: fake has no such option",)
