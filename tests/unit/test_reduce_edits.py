import fake
from fake import release
from hypothesis import given, settings
from hypothesis import strategies as st
from support import seeded

import kit
from kit.analysis.reduce.editing import edit_down
from kit.analysis.reduce.suspects import WINDOW, check_with_head_start
from kit.compilers.registry import configure, select_one
from kit.core.graph import Edit, EditKind


class LetterEditor:
    """Each letter is an op, and a module must keep its `!`."""

    def edits(self, source, kinds):
        return [Edit(EditKind.OP, place) for place in reversed(range(len(source)))]

    def edited(self, source, edits):
        gone = {edit.place for edit in edits}
        left = bytes(letter for place, letter in enumerate(source) if place not in gone)
        return left if b"!" in left else None


@settings(seeded, max_examples=40)
@given(st.permutations(b"abcdefghijklmnopq!"), st.sets(st.sampled_from(b"abcdefghijklmnopq")))
def test_only_what_the_bug_or_the_verifier_needs_is_left(letters, needed):
    source = bytes(letters)
    found = [source, *edit_down(LetterEditor(), source, [EditKind.OP], needed.issubset)]
    assert set(found[-1]) == {*needed, *b"!"}


def test_a_bug_is_suspected_wherever_it_lies_in_a_long_program():
    for before in (0, WINDOW - 1, 2 * WINDOW + 20):
        program = fake.program(f"{'inc ' * before}{fake.TRIGGER}{' inc' * 30}")
        with fake.installed("y"):
            setup = configure(select_one(release(0)), None, {}, cache=False)
            outcome, head_start = check_with_head_start(program, setup)
        assert outcome.verdict == "wrong" and head_start.suspect == before + 1


def test_a_large_program_is_small_after_a_few_probes():
    with fake.installed("y"):
        program = fake.program(f"{'inc ' * 600}{fake.TRIGGER}{' inc' * 240}")
        result = kit.reduce(program, release(0), cache=False)
    assert result.nodes == 2 and result.probes < 20
