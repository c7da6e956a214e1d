"""Folders of cases, the rules for a complete case, and values as text. Nothing is compiled."""

import shutil

import numpy as np
import pytest

import kit
from kit.cases.case import cases_named, lesson_file
from kit.cases.completeness import shortcomings
from kit.cases.text_values import as_literal
from kit.core.values.arrays import ELEMENT_TYPES
from kit.core.values.literals import parse_literal
from kit.views.logs import log_view


@pytest.fixture
def mine(tmp_path):
    return shutil.copytree(kit.Case("vmvx-sub-fold").folder, tmp_path / "team" / "mine")


def edit(folder, old, new):
    path = folder / "case.toml"
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new, 1))
    return kit.Case(folder)


def test_a_place_is_a_name_a_case_or_a_folder_of_cases(mine):
    assert [case.name for case in kit.list_cases(mine.parent)] == ["mine"]
    places = ["one-hot", str(mine.parent), str(mine)]
    assert [case.name for case in cases_named(places)] == ["one-hot", "mine"]


def test_a_folder_without_cases_is_explained(mine, tmp_path):
    with pytest.raises(kit.KitError, match="no subfolder with a case"):
        kit.list_cases(tmp_path)
    with pytest.raises(kit.KitError, match="is not a folder"):
        kit.list_cases(tmp_path / "nonesuch")
    with pytest.raises(kit.KitError, match="is a folder of cases"):
        kit.Case(mine.parent)


def test_a_folder_may_share_its_name_with_one_of_the_kits(mine, monkeypatch):
    same = mine.rename(mine.with_name("one-hot"))
    monkeypatch.chdir(same.parent)
    assert kit.Case("./one-hot").folder == kit.list_cases(".")[0].folder == same
    assert kit.Case("one-hot").folder != same


def test_a_flags_file_and_a_linked_build_are_found_from_any_folder(mine):
    (mine / "spec.mlir").write_text("module {}")
    (mine / "build").mkdir()
    edit(mine, "[config]", '[config]\nflags = ["--spec=spec.mlir", "--other=vm"]')
    case = edit(mine, 'affected = "iree@3.4.0"', 'affected = "iree@./build"')
    assert case.options()["flags"] == [f"--spec={mine / 'spec.mlir'}", "--other=vm"]
    assert case.affected == f"iree@{mine / 'build'}"


def test_a_notebook_in_the_folder_is_the_cases_lesson(mine):
    case = edit(mine, "notebook =", "# notebook =")
    assert lesson_file(case) is None
    (mine / "story.ipynb").write_text("{}")
    assert lesson_file(case) == mine / "story.ipynb"


@pytest.mark.parametrize(
    ("old", "new", "instruction"),
    [
        ('layer = "vm"', 'layer = "backend"', "Set `layer`"),
        ('"iree@3.9.0" = "ok"', "", "Record the verdicts of iree@3.9.0."),
        ('"iree@3.4.0" = "wrong"', '"iree@3.4.0" = "ok"', "Record the failure"),
        ('"iree@3.5.0" = "ok"', '"iree@3.5.0" = "crash"', "Record that iree@3.5.0 works"),
        ('fixed = "iree@3.5.0"', 'status = "fixed"', "as `fixed`"),
        ('affected = "iree@3.4.0"', "", "as `affected`"),
        ("01-vmvx-sub-fold", "nonesuch", "neither in its folder"),
    ],
)
def test_each_shortcoming_is_an_instruction(mine, old, new, instruction):
    [found] = shortcomings(edit(mine, old, new))
    assert instruction in found


def test_a_binary_file_is_a_shortcoming(mine):
    np.save(mine / "input_0.npy", np.zeros(2))
    assert shortcomings(kit.Case(mine)) == ["Replace input_0.npy with text, or remove it."]


@pytest.mark.parametrize("element", [name for name in ELEMENT_TYPES if "complex" not in name])
@pytest.mark.parametrize("shape", [(), (0, 2), (2, 50)])
def test_any_values_survive_as_a_literal(element, shape):
    dtype = ELEMENT_TYPES[element]
    noise = np.random.default_rng(0).bytes(int(np.prod(shape)) * dtype.itemsize)
    array = np.frombuffer(noise, dtype).reshape(shape)
    if element == "i1":
        array = array.view("u1") > 127
    parsed = parse_literal(as_literal(array))
    assert (parsed.dtype, parsed.shape) == (dtype, shape)
    assert [str(value) for value in parsed.flat] == [str(value) for value in array.flat]


def test_complex_values_have_no_literal():
    assert as_literal(np.array([1j], "complex64")) is None


def test_a_huge_log_keeps_its_cause_and_both_of_its_ends():
    lines = [f"line {number}" for number in range(5000)]
    lines[2500] = "error: <the cause>"
    excerpt, _, whole = log_view("\n".join(lines), "<the cause>").partition("<details>")
    assert "&lt;the cause&gt;" in excerpt and "line 0" not in excerpt
    assert "line 0\n" in whole and "line 4999" in whole and "line 2000" not in whole
