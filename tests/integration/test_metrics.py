"""Metrics on the real compilers. No test asserts a time, but two need a tenfold loss to show."""

import os
import re
import shutil
import subprocess

import pytest
from support import cli, onnx_text, sub_fold

import kit
from kit.analysis.blame.profiling import profile
from kit.compilers.registry import configure, select_one
from kit.execution.install import environment_of
from kit.execution.machine import cpu_name

CONV = kit.Case("iree-21955-slow-conv")
RELU = onnx_text("m (float[512,512] x) => (float[512,512] y) { y = Relu(x) }")
RELU_BYTES = 512 * 512 * 4


@pytest.fixture(scope="module")
def relu():
    return kit.Program.from_onnx(RELU)


@pytest.mark.parametrize("on", ["iree@2.9.0", "tvm@0.27"])
def test_every_metric_gives_a_figure_in_its_unit(relu, on):
    figures = {}
    for metric in ("run-time", "compile-time", "size", "memory"):
        outcome = kit.check(relu, on, metric=metric)
        found = figures[metric] = outcome.to_json()["measurement"]
        assert outcome.verdict == "ok" and 0 < found["low"] <= found["value"] <= found["high"]
    assert [each["unit"] for each in figures.values()] == ["seconds", "seconds", "bytes", "bytes"]
    assert figures["size"]["value"] < RELU_BYTES / 2 <= figures["memory"]["value"]


@pytest.mark.parametrize("on", ["iree@3.14.0", "tvm@0.27"])
@pytest.mark.parametrize("metric", ["size", "run-time"])
def test_the_commands_give_the_figure_without_the_kit(relu, tmp_path, on, metric):
    outcome = kit.check(relu, on, metric=metric)
    relu.replace(inputs=outcome.inputs, expected=outcome.expected).save(tmp_path)
    _, *preparing, last = outcome.commands
    script = "\n".join([*preparing, f"{{ {last}; }} 2>&1 | {outcome.measurement.read_with}"])
    path = f"{environment_of(select_one(on)) / 'bin'}{os.pathsep}{os.environ['PATH']}"
    printed = subprocess.check_output(
        ["bash", "-ec", script], cwd=tmp_path, env={"PATH": path}, text=True
    )
    figure = float(printed.splitlines()[-1])
    assert figure > 0
    if metric == "size":  # IREE's module holds the path of its source
        assert figure == pytest.approx(outcome.measurement.value, rel=0.05)


def test_a_wrong_result_and_an_emulated_kernel_are_not_timed(relu):
    wrong = kit.check(sub_fold(), "iree@3.4.0", "vmvx", metric="run-time", good="iree@3.5.0")
    emulated = kit.check(relu, "iree@3.14.0", "hip", metric="run-time")
    assert (wrong.verdict, wrong.measurement) == ("wrong", None)
    assert (emulated.verdict, emulated.measurement) == ("untested", None)
    assert "emulated" in emulated.message


@pytest.mark.thorough
def test_blame_proves_the_pass_that_the_upstream_history_names():
    blame = kit.blame(CONV.program(), CONV.affected, where=False, **CONV.options())
    assert blame.proved_pass == CONV.guilty_pass
    bad, good = (blame.to_json()["kernel"][side] for side in ("bad", "good"))
    assert "conv" in bad["name"] and "DoubleTilingExpert" in bad["configuration"]
    assert "ConvTileAndDecomposeExpert" in good["configuration"]
    multiply_adds = [set(re.findall(r"vfmadd\d+(\w+)", each["inner_loop"])) for each in (bad, good)]
    assert multiply_adds == [{"ss"}, {"ps"}]  # on one float, and on a register of them


@pytest.mark.parametrize(
    ("bad", "good", "a_pass"),
    [("iree@3.14.0", "iree@2.9.0", "canonicalize"), ("tvm@0.27", "tvm@0.26", "LegalizeOps")],
)
def test_both_releases_passes_are_timed(relu, bad, good, a_pass):
    setups = (
        configure(select_one(on), None, {"metric": "compile-time"}, True) for on in (bad, good)
    )
    times = {each.name: each for each in profile(relu, *setups).passes}
    assert times[a_pass].bad > 0 and times[a_pass].good > 0


@pytest.mark.parametrize(("cpu", "status"), [(cpu_name(), "differs"), ("another", "not run")])
def test_a_ratio_is_held_against_a_case_only_on_the_cpu_that_gave_it(tmp_path, cpu, status):
    path = shutil.copytree(CONV.folder, tmp_path / "mine") / "case.toml"
    record = path.read_text().replace(CONV.cpu, cpu).replace("factor = 3", "factor = 1000")
    path.write_text(record)
    verification = kit.verify(path.parent, CONV.affected)
    assert verification.status(verification.outcomes[0]) == status
    path.write_text(record.replace("format = 2", "format = 1"))
    with pytest.raises(kit.KitError, match="needs `format = 2`"):
        kit.Case(path.parent).program()


def test_a_hunt_lists_what_regressed_between_two_releases(tmp_path):
    shutil.copy(CONV.source(), tmp_path / "conv.onnxtxt")
    (tmp_path / "relu.onnxtxt").write_text(RELU)
    options = ["--metric=run-time", "--factor=3", "--target=x86-64-v3", "-o", tmp_path / "hunt"]
    printed = cli("hunt", tmp_path, "--on=iree@3.7.0", "--good=iree@3.6.0", *options).stdout
    [(before, after)] = kit.Hunt.open(tmp_path / "hunt").regressions()
    assert (after.name, before.verdict, after.verdict) == ("conv.onnxtxt", "ok", "regressed")
    assert "kit triage" in printed and "--metric" in printed


def test_a_lesson_on_a_metric_traces_without_it(tmp_path):
    folder = shutil.copytree(kit.Case("vmvx-sub-fold").folder, tmp_path / "mine")
    path = folder / "case.toml"
    record = path.read_text().replace("format = 1", "format = 2")
    path.write_text(record.replace("[config]", '[config]\nmetric = "size"\ngood = "iree@3.5.0"'))
    finished = cli("lesson", folder, "-o", tmp_path / "lesson.ipynb", "--no-execute")
    assert finished.returncode == 0, finished.stderr
    assert "**unmeasured(BAD)" in (tmp_path / "lesson.ipynb").read_text()
