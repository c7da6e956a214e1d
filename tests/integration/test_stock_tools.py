"""A pasted command means what IREE's own tools make of it."""

import shlex
import subprocess

import numpy as np
import pytest
from support import REPORTS

import kit
from kit.compilers.iree.tools import locate
from kit.compilers.registry import select_one
from kit.core.shell_text import split_commands

PASTED = REPORTS / "pasted"
COMPILE = "iree-compile m.mlir --iree-hal-target-backends=llvm-cpu -o m.vmfb"


def stock(commands, folder, on="iree@local"):
    """Whether the release's own tools succeed. Only a comparison may fail."""
    tools = locate(select_one(on))
    for name, *words in split_commands(commands):
        done = subprocess.run([tools.tool(name), *words], cwd=folder, capture_output=True)
        assert done.returncode == 0 or b"[FAILED] result" in done.stdout, done
    return done.returncode == 0


def echo(*types):
    names = ", ".join(f"%v{n}" for n in range(len(types)))
    arguments = ", ".join(f"%v{n}: tensor<{each}>" for n, each in enumerate(types))
    results = ", ".join(f"tensor<{each}>" for each in types)
    return f"func.func @main({arguments}) -> ({results}) {{ return {names} : {results} }}"


def both(folder, source, flags, on="iree@local"):
    """Whether the stock tools succeed, and the kit's exit status for the same text."""
    commands = f"{COMPILE}\niree-run-module --module=m.vmfb --function=main {shlex.join(flags)}"
    (folder / "m.mlir").write_text(source)
    (folder / "issue.md").write_text(f"```mlir\n{source}\n```\n```sh\n{commands}\n```")
    outcome = kit.check(kit.Program.load(folder / "issue.md"), on, repeat=1)
    return stock(commands, folder, on), outcome.exit_status


@pytest.mark.parametrize(
    ("name", "verdict"),
    [
        ("threshold-mixed.md", "ok"),
        ("threshold-tight.md", "wrong"),
        ("threshold-default.md", "wrong"),
        ("literal-octal.md", "ok"),
        ("literal-hex.md", "ok"),
        ("flagfile/issue.md", "wrong"),
    ],
)
def test_a_report_gets_the_answer_of_the_stock_tools(name, verdict, tmp_path):
    program = kit.Program.load(PASTED / name)
    assert kit.check(program, repeat=1).verdict == verdict
    (tmp_path / "m.mlir").write_bytes(program.source)
    (tmp_path / "flags.txt").write_bytes((PASTED / "flagfile" / "flags.txt").read_bytes())
    assert stock(program.context.text, tmp_path) == (verdict == "ok")


@pytest.mark.parametrize(
    ("kind", "given", "expected", "more", "passes"),
    [
        ("2xf32", "1000 nan", "1000.01 nan", [], True),
        ("2xf32", "1 inf", "1 3e38", [], False),
        ("2xf32", "1 -0", "1 0", ["--equality_mode=exact"], False),
        ("2xf32", "1 2", "1.5 2", ["--expected_f16_threshold=1"], False),
        ("2xbf16", "1 2", "1.0078 2", [], True),
        ("2xf16", "0x1.8p1 1.5f", "[3, 1.5]", [], True),
        ("2xf16", "4 4", "4.004", [], False),
        ("3xi32", "-0x10 1.9 0x1ffffffff", "-020 1 -1", [], True),
        ("2xi8", "0xff 017", "-1 17", [], False),
    ],
)
def test_values_are_read_and_compared_alike(kind, given, expected, more, passes, tmp_path):
    flags = [f"--input={kind}={given}", f"--expected_output={kind}={expected}", *more]
    assert both(tmp_path, echo(kind), flags) == (passes, 0 if passes else 1)


@pytest.mark.parametrize(("mode", "passes"), [("relative", True), ("absolute", False)])
def test_the_modes_of_older_releases(mode, passes, tmp_path):
    flags = ["--input=1xf32=1000", "--expected_output=1xf32=1000.005", f"--equality_mode={mode}"]
    assert both(tmp_path, echo("1xf32"), flags, "iree@3.11.0") == (passes, 0 if passes else 1)


def test_files_are_read_as_streams(tmp_path):
    np.arange(7, dtype="f4").tofile(tmp_path / "x.bin")
    with (tmp_path / "y.npy").open("wb") as file:
        for values in ([0, 1], [2, 3], [0, 1]):
            np.save(file, np.float32(values))
    (tmp_path / "outer.txt").write_text("# Inputs\n--input = 2xf32=@x.bin\n--flagfile=inner.txt\n")
    (tmp_path / "inner.txt").write_text("// More\n\n--input=2xf32=+x.bin\r\n--input=2xf32=@x.bin")
    flags = ["--flagfile=outer.txt", "--expected_output=+y.npy", "--expected_output=*y.npy"]
    assert both(tmp_path, echo(*["2xf32"] * 3), flags) == (True, 0)


def test_a_demoted_module_is_given_narrow_values(tmp_path):
    source = (PASTED / "f64-add.mlir").read_text()
    flags = ["--input=2xf32=16777216", "--input=2xf32=1", "--expected_output=2xf32=16777216"]
    assert both(tmp_path, source, [*flags, "--equality_mode=exact"]) == (True, 0)


def test_a_file_of_flags_that_is_missing_or_circular(tmp_path):
    issue = tmp_path / "issue.md"
    issue.write_bytes((PASTED / "flagfile" / "issue.md").read_bytes())
    assert "there is no flags.txt here" in kit.check(kit.Program.load(issue)).message
    (tmp_path / "flags.txt").write_text("--flagfile=flags.txt")
    with pytest.raises(kit.KitError, match="includes itself"):
        kit.check(kit.Program.load(issue))


@pytest.mark.parametrize("marker", ["  // -----\n", "// ----- // second\n", "//x// -----\n"])
def test_a_split_marker_counts_wherever_it_stands(marker, tmp_path):
    text = (PASTED / "split-indented.mlir").read_text().replace("  // -----\n", marker)
    (tmp_path / "m.mlir").write_text(text)
    assert stock(text.split("RUN:")[1].split("\n")[0].replace("%s", "m.mlir"), tmp_path)
    outcome = kit.check(kit.Program.load(tmp_path / "m.mlir"))
    assert outcome.exit_status == 0 and "the file has 2 tests" in outcome.notes[-1]


def test_expect_eq_compares_bytes():
    """The wheels have no iree-check-module; its ExpectEq calls memcmp."""
    text = (PASTED / "expect-eq-negative-zero.mlir").read_text()
    outcome = kit.check(kit.Program.from_mlir(text))
    assert outcome.verdict == "wrong" and "got -0.0" in outcome.message
    assert kit.check(kit.Program.from_mlir(text.replace("t_eq", "t_almost_eq"))).verdict == "ok"


def test_a_check_that_was_not_evaluated_is_no_pass():
    text = (PASTED / "expect-eq-negative-zero.mlir").read_text().replace("@t", "private @t")
    outcome = kit.check(
        kit.Program.from_mlir(text + "func.func @m() { call @t() : () -> () return }")
    )
    assert outcome.exit_status == 125 and "was not evaluated" in outcome.message
