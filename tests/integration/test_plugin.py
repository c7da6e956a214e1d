"""The compiler in examples/, installed as a stranger's package would be."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from support import cli, cli_json, onnx_text

ROOT = Path(__file__).parents[2]
EXAMPLE = ROOT / "examples" / "kit-tract"
# Up to 0.22, tract's Python package calls every output f32.
BAD, FIXED = "tract@0.22.1", "tract@0.23.9"
MODEL = onnx_text("""m (float[4] x, int32[4] k) => (float[4] y, int32[4] z) {
    a = Relu(x) y = Neg(a) b = Abs(k) z = Neg(b) }""")
STRIDED_SLICE = onnx_text("""m (float[2,1] x) => (float[2,1] y)
    <int64[1] start = {0}, int64[1] end = {9223372036854775807},
     int64[1] axis = {1}, int64[1] step = {2}>
    { a = Transpose<perm = [1, 0]>(x) b = Flatten<axis = 2>(a)
      y = Slice(b, start, end, axis, step) }""")
# On other inputs these compilers have other bugs.
CHECKED = ("m.onnxtxt", "--input", "4xf32=1 -2 3 -4", "--input", "4xi32=1 -2 3 -4")


@pytest.fixture(scope="module")
def place(tmp_path_factory):
    """The arguments that run the kit in a folder with a model, and with the plug-in installed."""
    folder = tmp_path_factory.mktemp("plugin")
    install = ["pip", "install", "--quiet", "--no-deps", "--target", folder / "site", EXAMPLE]
    subprocess.run([sys.executable, "-m", *install], check=True)
    (folder / "m.onnxtxt").write_text(MODEL)
    return {"cwd": folder, "PYTHONPATH": folder / "site"}


def test_it_is_short_and_is_what_the_manual_shows():
    sources = [path.read_text() for path in EXAMPLE.glob("kit_tract/*.py")]
    assert sum(source.count("\n") for source in sources) < 130
    page = (ROOT / "docs" / "add-a-compiler.md").read_text()
    assert sorted(re.findall(r"^```python\n(.*?)^```", page, re.M | re.S)) == sorted(sources)


def test_check_sweep_bisect_and_reduce(place):
    assert cli("check", *CHECKED, "--on", BAD, **place).returncode == 1
    rows = cli_json("sweep", *CHECKED, "--on", "tract@0.22.1..", "--on", "iree@local", **place)
    assert [(row["backend"], row["verdict"]) for row in rows] == [
        *(("cpu", "wrong"), ("cpu", "ok"), ("llvm-cpu", "ok"))
    ]
    assert cli_json("bisect", *CHECKED, "--on", "tract@0.22.1..", **place)["fixed_in"] == FIXED
    reduced = cli_json("reduce", *CHECKED, "--on", BAD, "-o", "small/m.onnx", **place)
    assert (reduced["nodes"], reduced["good"]) == (1, FIXED)


def test_trace_and_blame(place):
    passes = cli_json("trace", *CHECKED, "--on", BAD, **place)["passes"]
    assert [each["pass"] for each in passes] == ["input", "declutter", "optimize"]
    (place["cwd"] / "slice.onnxtxt").write_text(STRIDED_SLICE)
    blame = cli_json("blame", "slice.onnxtxt", "--on", BAD, **place)
    assert (blame["pass"], blame["cured_by_leaving_out"]) == ("declutter", ["declutter"])
    kernel_fault = cli_json("blame", *CHECKED, "--on", BAD, "--no-where", **place)
    assert kernel_fault["pass"] is None and "does not cure it" in kernel_fault["summary"]


def test_it_imports_only_the_public_interface():
    source = (EXAMPLE / "kit_tract/__init__.py").read_text()
    assert re.findall(r"^(?:import|from) kit\b.*", source, re.M) == [
        "import kit",
        "from kit import plugin",
    ]


def test_a_case_and_its_explorer(place):
    case = place["cwd"] / "case"
    case.mkdir()
    (case / "model.onnxtxt").write_text(MODEL)
    (case / "case.toml").write_text(
        f'format = 1\ntitle = "Integers are floats"\naffected = "{BAD}"\nfixed = "{FIXED}"\n'
        f'[program]\nsource = "model.onnxtxt"\n[verdicts]\n"{BAD}" = "wrong"\n"{FIXED}" = "ok"\n'
    )
    assert "holds (2 holds)" in cli("verify", case, **place).stdout
    script = f"""import kit
explorer = kit.explore(kit.Case("case"))
print(explorer.outcome.verdict)
for release in ({FIXED!r}, "iree@local"):
    explorer.controls.release.value = release
    print(explorer.outcome.verdict)"""
    environment = {**os.environ, "PYTHONPATH": str(place["PYTHONPATH"])}
    printed = subprocess.check_output(
        [sys.executable, "-c", script], cwd=place["cwd"], env=environment, text=True
    )
    assert printed.split() == ["wrong", "ok", "ok"]


def test_a_plugin_that_does_not_import_is_one_line(tmp_path):
    info = tmp_path / "broken-1.0.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: broken\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text("[kit.compilers]\nbroken = broken:Compiler\n")
    (tmp_path / "broken.py").write_text("raise RuntimeError('one\\ntwo')")
    (tmp_path / "m.onnxtxt").write_text(MODEL)
    finished = cli("check", *CHECKED, "--json", cwd=tmp_path, PYTHONPATH=tmp_path)
    warnings = [line for line in finished.stderr.splitlines() if not line.startswith("Checking")]
    assert finished.returncode == 0
    assert warnings == ["warning: the plug-in 'broken' was not loaded (RuntimeError: one two)"]
