"""A stranger's text runs no code and touches no file until the user says so."""

import re
import shutil
import subprocess

import numpy as np
import pytest
from support import ADD, REPORTS, cli

import kit
from kit.analysis.request import as_requested
from kit.compilers.iree.commands import is_kits_own
from kit.compilers.iree.file_flags import touching_files
from kit.compilers.iree.tools import locate
from kit.compilers.registry import select_one

CONSENT = REPORTS / "consent"
TVM = "tvm@0.27"
COMPILE = "iree-compile m.mlir --iree-hal-target-backends=vmvx -o m.vmfb"
RUN = "iree-run-module --module=m.vmfb --input=4xf32=1"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    shutil.copytree(CONSENT, tmp_path / "work")
    monkeypatch.chdir(tmp_path / "work")
    return tmp_path / "work"


def issue(*commands, source=ADD, **options):
    lines = "\n".join(commands)
    return kit.Program.from_mlir(f"It fails.\n```{source}```\n```\n{lines}\n```", **options)


def requested(program, **options):
    return as_requested(program, None, options)[0]


def test_an_issues_python_runs_only_with_consent(tmp_path):
    marker = tmp_path / "marker-python.txt"
    refused = cli("check", "issue-with-python.md", "--on", TVM)
    assert refused.returncode == 2 and not marker.exists()
    assert 'open("../marker-python.txt"' in refused.stderr and "--run-code" in refused.stderr
    allowed = cli("check", "issue-with-python.md", "--on", TVM, "--run-code", "--no-run")
    assert allowed.returncode == 0 and marker.exists(), allowed


@pytest.mark.parametrize(
    "verb", ["check", "compile", "sweep", "bisect", "trace", "blame", "reduce", "known", "explore"]
)
def test_every_verb_refuses(verb):
    for name in ("issue-with-python.md", "issue-flag-writes.md"):
        with pytest.raises(kit.KitError, match="run_code=True"):
            getattr(kit, verb)(kit.Program.load(name), on=TVM)


def test_what_counts_as_an_issues_python(folder):
    text = (folder / "issue-with-python.md").read_text()
    code = kit.Program.load("issue-with-python.md").text
    documented = f'"""Use it so:\n```\nimport tvm\n```\nmy-tool --now\n"""\n{code}'
    for name, content in {"issue.py": text, "bare.md": code, "mine.py": documented}.items():
        (folder / name).write_text(content)
    for program in (*map(kit.Program.load, ["issue.py", "bare.md"]), kit.Program.from_relax(text)):
        with pytest.raises(kit.KitError, match="was not run"):
            requested(program)
        assert requested(program, run_code=True).text == code
    assert requested(kit.Program.load("mine.py")).text == documented
    assert requested(kit.Program.from_relax(code)).text == code


def test_the_code_that_is_shown_cannot_hide_itself():
    with pytest.raises(kit.KitError, match=r"secret\(\)  # \\x1b\[2K"):
        requested(kit.Program.from_relax("```\nsecret()  # \x1b[2K\n```"))


def test_a_flag_that_writes_needs_consent(tmp_path):
    (tmp_path / "notes.h").write_text("mine")
    program = kit.Program.load("issue-flag-writes.md")
    with pytest.raises(kit.KitError, match=r"output-path=\.\./notes\.o"):
        kit.check(program)
    assert (tmp_path / "notes.h").read_text() == "mine"
    kit.check(program, run_code=True, run=False)
    assert (tmp_path / "notes.h").read_text() != "mine"


def test_a_triage_copies_no_file_that_a_flag_names(tmp_path, folder):
    (tmp_path / "private.txt").write_text("mine")
    refused = cli("triage", "issue-flag-names-file.md", "--on", "iree@3.4.0", "-o", "r")
    assert refused.returncode == 2 and "../private.txt" in refused.stderr
    assert not (folder / "r").exists()


@pytest.mark.parametrize(
    "command",
    [
        f"{COMPILE} --iree-hal-preprocess-executables-with=reboot",
        f"{COMPILE} --iree-opt-export-parameters weights",
        f"{COMPILE} -info-output-file=1",
        f"{COMPILE} --load=plugin",
        f"{COMPILE} --regalloc-evict-interactive-channel-base=notes",
        f"{COMPILE} --view-edge-bundles",
        f"{COMPILE} --iree-not-yet-invented=notes.txt",
        f"{COMPILE} --iree-input-type=Makefile",
        f"{COMPILE} '--iree-preprocessing-pass-pipeline=builtin.module(p{{a=1 command=ls}})'",
        f"{COMPILE} @more.txt",
        "iree-run-mlir m.mlir --Xcompiler,--iree-link-bitcode=x",
        "iree-opt m.mlir --iree-io-export-parameters=path=notes",
        "iree-opt m.mlir --cse --load-pass-plugin=x",
        "iree-opt m.mlir '--pass-pipeline=builtin.module(iree-flow-dump-dispatch-graph-pass)'",
        "iree-run-module --input=4xf32=@Makefile",
    ],
)
def test_the_ways_to_name_a_file(command, folder):
    (folder / "Makefile").write_text("sixteen or more bytes")
    (folder / "more.txt").write_text("--iree-opt-level=O2\n--iree-parameter-export='my notes'")
    lit_test = kit.Program.from_mlir(f"// RUN: {command}\n{ADD}")
    for program in (issue(command), lit_test):
        with pytest.raises(kit.KitError, match="--run-code"):
            requested(program)
        assert requested(program, run_code=True).context is None


def test_a_command_given_apart_is_pasted_too():
    with pytest.raises(kit.KitError, match="--run-code"):
        kit.check(kit.Program.from_mlir(ADD), command=f"{COMPILE} --load=plugin")


@pytest.mark.parametrize(
    "attribute",
    [
        '#util.preprocessing_pipeline<"iree-hal-preprocess-executables-with-tool{command=ls}">',
        '#hal.executable.object<{path = "data = mine.o"}>',
    ],
)
def test_the_ir_of_a_report_can_name_a_file_too(attribute, folder):
    source = ADD.replace("> {", f"> attributes {{a = {attribute}}} {{", 1)
    with pytest.raises(kit.KitError, match="--run-code"):
        requested(issue(COMPILE, source=source))
    (folder / "issue.mlir").write_text(f"It fails.\n```{source}```")
    [finding] = kit.hunt(folder)
    assert finding.verdict == "untested" and "--run-code" in finding.message


def test_usual_commands_need_no_consent():
    flags = [
        "--iree-llvmcpu-target-triple=x86_64-apple-macosx13.0 --iree-input-type=stablehlo",
        "--iree-llvmcpu-target-cpu-features=+sse4.2,+avx2 --iree-llvmcpu-link-embedded=false",
        "--iree-hal-dump-executable-files-to=/tmp/x --mlir-print-ir-tree-dir=d --compile-from=flow",
        "'--iree-preprocessing-pass-pipeline=builtin.module(util.func(pad{pad-size=16}))'",
        "--iree-parameter-export-minimum-size=256 --iree-llvmcpu-enable-ukernels=all",
    ]
    run = f"{RUN} --input=4xf32=2 --output=@/tmp/out.npy"
    assert len(requested(issue(f"{COMPILE} {' '.join(flags)}", run)).inputs) == 2


@pytest.mark.parametrize("on", ["iree@3.0.0", "iree@local"])
def test_each_flag_that_a_release_describes_as_a_file_is_caught(on):
    tool = locate(select_one(on)).tool("iree-opt")
    listing = subprocess.run([tool, "--help-hidden"], capture_output=True, text=True).stdout
    about_files = r"\b(?:file ?path|file ?name|paths? (?:to|of)|director(?:y|ies)|command|tool)\b"
    described = re.findall(r"^( +)--([\w-]+)=<(?:string|filename|path)> +- (.*)", listing, re.M)
    named = [
        (len(gap) > 2, name) for gap, name, text in described if re.search(about_files, text, re.I)
    ]
    assert len(named) > 40
    missed = [
        name
        for is_of_a_pass, name in named
        if not (
            touching_files([], [f"p{{{name}=x}}"])
            if is_of_a_pass
            else is_kits_own(name) or touching_files([f"--{name}=x"])
        )
    ]
    assert not missed


def test_a_link_or_a_hidden_folder_is_not_beside_the_report(tmp_path, folder):
    (folder / ".secret").mkdir()
    for path in (tmp_path / "mine.npy", folder / ".secret" / "key.npy"):
        np.save(path, np.ones(4, "f"))
    (folder / "link.npy").symlink_to(tmp_path / "mine.npy")
    for name in ("link.npy", ".secret/key.npy"):
        program = issue(COMPILE, f"{RUN} --input=@{name}")
        assert requested(program).inputs is None
        allowed = requested(program, run_code=True)
        assert len(allowed.inputs) == 2 and not allowed.is_public


def test_only_what_came_with_a_report_is_public(folder):
    np.save("x.npy", np.ones(4, "f"))
    run = f"{RUN} --input=@x.npy --expected_output=4xf32=2"
    assert requested(issue(COMPILE, run)).is_public
    assert requested(issue(COMPILE, inputs=None, expected=None, parameters=None)).is_public
    assert not requested(issue(COMPILE, run, inputs=["x.npy"] * 2)).is_public
    assert not requested(issue(COMPILE, run, expected=["x.npy"])).is_public
    assert not requested(issue(COMPILE), command=run).is_public
    for text in (ADD, f"// RUN: {COMPILE}{ADD}", f"```{ADD}```", f"{ADD}{COMPILE}"):
        assert not requested(kit.Program.from_mlir(text)).is_public


def test_commands_that_stop_before_running_ask_only_whether_it_compiles():
    def asked(program, **options):
        return requested(program, **options).only_compiling_asked

    assert asked(issue(COMPILE)) and asked(kit.Program.from_mlir(f"// RUN: {COMPILE}{ADD}"))
    assert asked(kit.Program.from_mlir(ADD), command=COMPILE)
    assert not asked(kit.Program.from_mlir(ADD))
    assert not asked(issue(COMPILE, RUN)) and not asked(issue(COMPILE, COMPILE, RUN))
    assert not asked(kit.Program.from_mlir(f"// RUN: not {COMPILE}{ADD}"))
    assert not asked(issue(COMPILE, inputs=["4xf32=1"] * 2))
    assert not asked(issue(COMPILE, reference="iree@3.4.0"))
    assert requested(issue(COMPILE)).digest == kit.Program.from_mlir(ADD.lstrip("\n")).digest
