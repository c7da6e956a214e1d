import math

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import SUB_FOLD, add, cli_json, seeded, sub_fold

import kit
from kit.analysis.bisect.search import search_history

LETTERS = {
    ".": (kit.Verdict.OK, None),
    "?": (kit.Verdict.UNTESTED, None),
    "x": (kit.Verdict.CRASH, "this one"),
    "o": (kit.Verdict.CRASH, "another"),
}


def search(history, bad=None):
    return search_history(
        len(history), lambda i: kit.Outcome(str(i), "", *LETTERS[history[i]]), bad
    )


def stretch(letters):
    return st.text(letters, max_size=7)


def named(position):
    return str(position) if position >= 0 else None


@seeded
@given(stretch("..?o"), stretch("xx?o"), stretch("xx?o"), stretch("..?o"))
def test_against_brute_force_from_a_named_release(before, left, right, after):
    history = f"{before}{left}x{right}{after}"
    result = search(history, len(before + left))
    first, last = history.find("x"), history.rfind("x")
    assert (result.first_bad, result.last_bad) == (str(first), str(last))
    assert result.fixed_in == named(history.find(".", last))
    assert result.last_good == named(history.rfind(".", 0, first))
    assert result.predates_range == (first == 0)


@seeded
@given(stretch("..?"), stretch("oo?"), stretch("xx?"), stretch("..?"))
def test_against_brute_force_for_the_newest_failure(before, older, newer, after):
    history = before + older + newer + after or "."
    result = search(history)
    newest = "x" if "x" in history else "o"
    assert result.first_bad == named(history.find(newest))
    if result.first_bad:
        assert result.fixed_in == named(history.find(".", history.rfind(newest)))


def test_probes_grow_with_the_logarithm():
    assert len(search("." * 300 + "x" * 500 + "." * 224).probes) <= 2 * math.log2(1024) + 2


def test_it_says_where_an_edge_is_uncertain():
    result = search("..?xx??..")
    assert (result.first_bad, result.fixed_in, result.skipped) == ("3", "7", ("2", "5", "6"))


def test_a_bug_older_than_every_release():
    result = kit.bisect(sub_fold(), backend="vmvx")
    assert (result.first_bad, result.fixed_in, result.predates_range) == (
        "iree@2.9.0",
        "iree@3.5.0",
        True,
    )
    assert len(result.probes) <= 9 and "fixed in iree@3.5.0" in result._repr_html_()


def test_two_failures_are_not_mixed_up():
    case = kit.Case("iree-23277-dynamic-attention")
    newest = kit.bisect(case.program(), **case.options())
    assert (newest.first_bad, newest.fixed_in, newest.failure.verdict) == (
        "iree@3.3.0",
        "iree@3.11.0",
        "crash",
    )
    older = kit.bisect(case.program(), bad="iree@3.1.0", **case.options())
    assert (older.first_bad, older.last_bad) == ("iree@2.9.0", "iree@3.2.0")


def test_bad_must_be_bad():
    with pytest.raises(kit.KitError, match="--bad"):
        kit.bisect(add(), backend="vmvx", bad="iree@3.4.0")


def test_the_command(tmp_path):
    (tmp_path / "m.mlir").write_text(SUB_FOLD)
    options = ["--backend", "vmvx", "--reference", "iree@local", "--on", "iree@3.4..3.6"]
    result = cli_json("bisect", tmp_path / "m.mlir", *options)
    assert (result["first_bad"], result["fixed_in"], result["predates_range"]) == (
        "iree@3.4.0",
        "iree@3.5.0",
        True,
    )
