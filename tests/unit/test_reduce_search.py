import fake
import numpy as np
import pytest
from fake import release
from hypothesis import given, settings
from hypothesis import strategies as st
from support import seeded

import kit

chains = st.lists(st.sampled_from(["inc", "double", "neg", "nop"]), max_size=9).map(" ".join)
flag_sets = st.sets(st.sampled_from(["--a", "--b", "--c"])).map(sorted)
quick = settings(seeded, max_examples=40)


@quick
@given(chains, chains, flag_sets, flag_sets, st.sampled_from(["y", "ny", "yn?"]))
def test_it_never_loses_the_failure(before, after, needed, spare, history):
    program = fake.program(" ".join(f"{before} {fake.TRIGGER} {after}".split()))
    request = {"on": release(history.index("y")), "cache": False}
    flags = sorted({*needed, *spare})
    with fake.installed(history, needs_flags=tuple(needed)):
        if kit.check(program, flags=flags, **request).verdict != "wrong":
            return  # two miscompiled negations can cancel
        result = kit.reduce(program, flags=flags, **request)
        assert kit.check(result.program, **result.options, **request).verdict == "wrong"
    assert fake.parse(result.program.source)[0] == fake.TRIGGER.split()
    assert result.options.get("flags", []) == needed
    assert (result.good is None) == ("n" not in history)


@quick
@given(chains, chains)
def test_the_users_function_need_not_be_about_a_failure(before, after):
    with fake.installed("n"):
        program = fake.program(f"{before} inc {after}")
        result = kit.reduce(
            program, release(0), interesting=lambda o: o.verdict == "ok", cache=False
        )
    assert result.nodes == 1 and "Still interesting" in repr(result)


def test_a_command_decides_what_stays():
    with fake.installed("n"):
        program = fake.program("inc double inc neg inc")
        result = kit.reduce(program, release(0), interesting="grep -q neg", cache=False)
        assert fake.parse(result.program.source)[0] == ["neg"]
        with pytest.raises(kit.KitError, match="not interesting"):
            kit.reduce(program, release(0), interesting="grep -q nop", cache=False)


def test_only_files_that_the_kit_wrote_are_removed(tmp_path):
    mine = ["input_0_original.npy", "expected_1_from_customer.csv", "input_7.npy"]
    for name in mine:
        (tmp_path / name).write_text("mine")
    with fake.installed("y"):
        fake.program("inc").replace(inputs=[np.array([1])] * 3).save(tmp_path)
        output = {"output": tmp_path / "small.chain", "overwrite": True}
        kit.reduce(fake.program(f"inc {fake.TRIGGER}"), release(0), cache=False, **output)
    values = {path.name for path in tmp_path.glob("*_*")}
    assert values == {*mine, "input_0.npy", "expected_0.npy"}


def test_an_unwritable_place_is_refused_before_any_work(tmp_path):
    (tmp_path / "file").touch()
    with fake.installed("y") as compiler:
        for verb, name in ((kit.reduce, "file/small.chain"), (kit.triage, "file/report")):
            with pytest.raises(kit.KitError, match="Cannot write"):
                verb(fake.program(fake.TRIGGER), on=release(0), output=tmp_path / name)
    assert compiler.compiles == 0


@pytest.mark.parametrize("name", ["small.chain", "input_0.npy"])
def test_overwriting_spares_an_edited_result(tmp_path, name):
    request = {"cache": False, "output": tmp_path / "small.chain", "overwrite": True}
    with fake.installed("y"):
        kit.reduce(fake.program(f"inc {fake.TRIGGER}"), release(0), **request)
        (tmp_path / name).write_text("mine")
        with pytest.raises(kit.KitError, match=f"{name} was edited"):
            kit.reduce(fake.program(f"inc {fake.TRIGGER}"), release(0), **request)
    assert (tmp_path / name).read_text() == "mine"
