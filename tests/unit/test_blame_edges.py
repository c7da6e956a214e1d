from hypothesis import given, settings
from hypothesis import strategies as st
from support import seeded

from kit.analysis.blame.edges import find_first_yes, segments
from kit.core.predicate import Answer

END = 40
KERNELS = {range(10, 18): "a", range(18, 25): "b", range(25, 33): "c"}


def kernel_at(position):
    return next((name for positions, name in KERNELS.items() if position in positions), None)


def answers(guilty, unknown):
    """A kernel's snapshot is handed over with the other kernels left uncompiled."""

    def ask(position):
        if position in unknown:
            return Answer.UNKNOWN
        is_elsewhere = kernel_at(guilty) and kernel_at(position) not in (None, kernel_at(guilty))
        return Answer.YES if position >= guilty and not is_elsewhere else Answer.NO

    return ask


@settings(seeded, max_examples=200)
@given(st.integers(1, END - 1), st.sets(st.integers(1, END - 1)))
def test_the_guilty_pass_is_never_ruled_out_and_no_other_is_named(guilty, unknown):
    edge = find_first_yes(answers(guilty, unknown), segments(END, KERNELS), KERNELS)
    assert guilty in edge.suspects and edge.position in (None, guilty)
    if not unknown:
        assert edge.position == guilty


def test_only_the_failing_kernel_is_searched():
    assert segments(END, KERNELS, only="b") == [range(1, 10), range(18, 25)]
