"""TVM behind the compiler protocol."""

import subprocess

import ml_dtypes
import numpy as np
import pytest
from support import add, cli, cli_json, onnx_text

import kit
from kit.compilers.registry import select, select_one
from kit.compilers.tvm.releases import THIRD_PARTY, requirements
from kit.core.errors import Untested
from kit.execution.install import ensure_installed, environment_of, is_installed

NEWEST = "tvm@0.27.0.post1"
BUILDS = ["tvm@0.19.0", "tvm@0.21.0", "tvm@0.25.0", "tvm@0.26.0", NEWEST]
TWO_FUNCTIONS = """
@I.ir_module
class Module:
    @R.function
    def main(x: R.Tensor(("n", 2), "float32"), k: R.Tensor((), "int64")):
        return (R.nn.relu(x), R.add(k, k))

    @R.function
    def negate(x: R.Tensor((2,), "float32")):
        return R.negative(x)
"""


def relax(**options):
    values = {"inputs": [[[-1, 2]], 3], "expected": [[[0, 2]], 6]}
    return kit.Program.from_relax(TWO_FUNCTIONS, **{**values, **options})


def onnx(body="y = Add (x, x)"):
    return kit.Program.from_onnx(onnx_text(f"graph (float[3] x) => (float[3] y) {{ {body} }}"))


@pytest.mark.parametrize("build", BUILDS)
def test_every_build_runs_and_traces_relax(build):
    outcome = kit.check(relax(), on=build)
    assert outcome.verdict == "ok", outcome.log
    assert any("third-party" in note for note in outcome.notes) == (build in BUILDS[:2])
    trace = kit.trace(relax(), on=build)
    assert trace.verdict == "compiled"
    assert [snapshot.name for snapshot in trace.vanishes("R.nn.relu")] == ["LegalizeOps"]
    assert any("T.max(" in line for line in trace.after("LegalizeOps").diff().added)
    assert trace.search("MakePackedAPI")


def test_one_sweep_sets_iree_beside_tvm():
    grid = kit.sweep(onnx(), on=["iree@local", *BUILDS])
    assert list(grid.verdicts().values()) == ["ok"] * 6
    assert {outcome.reference for outcome in grid} == {"onnxruntime"}


def test_a_function_is_chosen_by_name_and_its_inputs_are_checked():
    negate = kit.compile(kit.Program.from_relax(TWO_FUNCTIONS, function="negate"), on=NEWEST)
    assert negate.run([1, -2]).tolist() == [-1, 2]
    with pytest.raises(kit.KitError, match="takes 2xf32"):
        negate.run([1, 2, 3])


def test_inputs_are_generated_for_dynamic_shapes_and_another_build_is_the_reference():
    outcome = kit.check(kit.Program.from_relax(TWO_FUNCTIONS, reference=BUILDS[3]), on=NEWEST)
    assert (outcome.verdict, outcome.reference) == ("ok", BUILDS[3])
    assert [array.shape for array in outcome.inputs] == [(8, 2), ()]


@pytest.mark.parametrize("dtype", [ml_dtypes.bfloat16, np.float16, np.uint8, np.bool_])
def test_element_types_pass_in_and_out(dtype):
    x = np.array([[1, 0, 1]]).astype(dtype)
    source = f"""
        @I.ir_module
        class Module:
            @R.function
            def main(x: R.Tensor((1, 3), "{x.dtype.name}")):
                return R.permute_dims(x)
    """
    result = kit.compile(kit.Program.from_relax(source), on=NEWEST).run(x)
    assert result.dtype == x.dtype and (result == x.T).all()


def test_the_importers_refusal_is_a_compile_error_with_a_signature_free_of_sizes():
    def squeezed(shape, perm):
        body = f"s = Squeeze <axes = [0]> (x)\n y = Transpose <perm = {perm}> (s)"
        graph = f"g (float{[1, *shape]} x) => (float{shape[::-1]} y) {{ {body} }}"
        return kit.check(kit.Program.from_onnx(onnx_text(graph, 11)), on="tvm@0.25.0")

    small, large = squeezed([1, 2], [1, 0]), squeezed([1, 2, 3], [2, 1, 0])
    assert small.verdict == large.verdict == "compile-error"
    assert small.message != large.message and small.signature == large.signature


@pytest.mark.parametrize(
    ("left_out", "verdict", "detected_in"),
    [
        ("LowerAllocTensor", "compile-error", "LowerRuntimeBuiltin"),
        ("s_tir.LowerOpaqueBlock", "crash", "tirx.NarrowDataType"),
    ],
)
def test_a_failed_trace_keeps_its_snapshots_and_names_the_pass(left_out, verdict, detected_in):
    trace = kit.trace(onnx(), on=NEWEST, flags=[f"--disabled-pass={left_out}"])
    assert (trace.verdict, trace.stopped_in) == (verdict, detected_in)
    assert trace.search("LegalizeOps")


def test_a_pipeline_runs_before_the_build():
    program = onnx("a = Exp (x)\n y = Add (a, x)")
    assert not kit.trace(program, on=NEWEST).search("FuseTIR")
    assert kit.trace(program, on=NEWEST, flags=["--pipeline=zero"]).search("FuseTIR")
    assert kit.check(program, on=NEWEST, flags=["--pipeline=zero"], target="host").verdict == "ok"


def test_mode_passes_runs_only_the_named_passes():
    trace = kit.trace(onnx(), on=NEWEST, passes=["LegalizeOps"])
    assert [snapshot.name for snapshot in trace] == ["input", "LegalizeOps"]
    outcome = kit.check(onnx(), on="tvm@0.26.0", passes=["ToNonDataflow"], finisher=NEWEST)
    assert outcome.verdict == "ok", outcome.message


@pytest.mark.parametrize(
    "options",
    [
        {"flags": ["--no.such_option=1"]},
        {"flags": ["--pipeline=absent"]},
        {"passes": ["NoSuchPass"]},
        {"target": "no-such-cpu"},
        {"backend": "vmvx"},
    ],
    ids=str,
)
def test_what_tvm_does_not_know_is_untested(options):
    assert kit.check(relax(), on=NEWEST, **options).verdict == "untested"
    with pytest.raises(kit.KitError, match="No toolchain tried accepts"):
        kit.sweep(relax(), on=NEWEST, **options)


def test_each_compiler_declines_the_others_format():
    assert "takes onnx or relax" in kit.check(add(), on=NEWEST).message
    assert "takes onnx or mlir" in kit.check(relax()).message


def test_bad_relax_says_what_to_mend():
    with pytest.raises(kit.KitError, match="valid Python"):
        kit.Program.from_relax("def main(:")
    outcome = kit.check(kit.Program.from_relax("x = 1"), on=NEWEST)
    assert outcome.verdict == "untested" and "defines no IRModule" in outcome.message


@pytest.mark.parametrize("program", [relax(), onnx().replace(inputs=[np.float32([1, 2, 3])])])
def test_the_commands_work_without_the_kit(program, tmp_path):
    outcome = kit.check(program, on=NEWEST)
    program.replace(inputs=outcome.inputs).save(tmp_path)
    path = f"{environment_of(select_one(NEWEST))}/bin:/usr/bin:/bin"
    shell = ["sh", "-c", outcome.commands[-1]]
    printed = subprocess.check_output(shell, cwd=tmp_path, env={"PATH": path}, text=True)
    assert "2." in printed


def test_the_command_line_reads_relax_files(tmp_path):
    (tmp_path / "module.relax").write_text(TWO_FUNCTIONS)
    assert cli_json("check", tmp_path / "module.relax", "--on", NEWEST)["verdict"] == "ok"
    (tmp_path / "broken.py").write_text("class :")
    assert cli("check", tmp_path / "broken.py", "--on", NEWEST).returncode == 2


def test_an_own_build_is_named_by_its_folder(tmp_path):
    assert kit.check(relax(), on=NEWEST).verdict == "ok"
    assert kit.check(relax(), on=f"tvm@{environment_of(select_one(NEWEST))}").verdict == "ok"
    with pytest.raises(kit.KitError, match="There is no TVM in"):
        kit.check(relax(), on=f"tvm@{tmp_path}")


def test_third_party_builds_are_pinned_and_only_chosen_by_name():
    assert not {t.build for t in select(["tvm", "tvm@0.18.0..0.26.0"])} & set(THIRD_PARTY)
    for version in THIRD_PARTY:
        foreign = [r for r in requirements(select_one(f"tvm@{version}")) if r.startswith("xtc")]
        assert len(foreign) == 2 and all("--hash=sha256:" in line for line in foreign)


def test_a_wheel_with_another_hash_is_refused(tmp_path, monkeypatch):
    monkeypatch.setenv("KIT_TOOLCHAIN_DIR", str(tmp_path))
    toolchain = select_one("tvm@0.19.0")
    with pytest.raises(Untested, match=r"(?i)hash mismatch|computed"):
        ensure_installed(toolchain, [f"decorator==5.1.1 --hash=sha256:{'0' * 64}"])
    assert not is_installed(toolchain)


def test_the_explorer_switches_between_compilers():
    explorer = kit.explore(kit.Case("tvm-20053-lppool-p1"))
    assert (explorer.outcome.toolchain, explorer.outcome.verdict) == ("tvm@0.25.0", "wrong")
    explorer.controls.release.value = "tvm@0.26.0"
    assert explorer.outcome.verdict == "ok"
    explorer.tabs.selected_index = explorer.tabs.titles.index("Passes")
    assert explorer.timeline.trace.search("LegalizeOps")
    assert "iree@local" in dict(explorer.controls.release.options)
