"""Programs as people paste and save them."""

import pickle
import subprocess

import numpy as np
import onnx
import pytest
from support import ADD, SUB_FOLD, onnx_text

import kit
from kit.compilers.iree.tools import locate
from kit.compilers.registry import select_one

BANNER = "// -----// IR Dump After CSE (cse) //----- //\n"
NEGATE = onnx_text("m (float[2] x) => (float[2] y) { y = Neg(x) }")
LFS = b"version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 9\n"


def load(folder, name, content):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return kit.Program.load(folder / name)


def tool(name, *arguments):
    path = locate(select_one("iree@local")).tool(name)
    subprocess.run([path, *arguments], check=True)


@pytest.mark.parametrize(
    "pasted",
    [
        "\ufeff" + ADD.replace("\n", "\r\n"),
        f"```mlir\n{ADD}```",
        f"It fails:\r\n\r\n```sh\r\niree-compile x.mlir\r\n```\r\n~~~\n{ADD}~~~\nThanks!",
        BANNER + ADD,
        ADD.replace("arith.addf", "\x1b[1;34marith.addf\x1b[0m"),
        f"some log line\n{BANNER}{ADD}",
        ADD.replace("  ", "\u00a0\u00a0"),
    ],
)
def test_pasted_mlir_is_the_clean_program(tmp_path, pasted):
    assert load(tmp_path, "modèle 1.mlir.txt", pasted).text.strip() == ADD.strip()


def test_pasted_onnx_text(tmp_path):
    pasted = f"\ufeff```\n{NEGATE}\n```".replace("\n", "\r\n")
    assert load(tmp_path, "m.txt", pasted).source == kit.Program.from_onnx(NEGATE).source


@pytest.mark.parametrize(
    ("name", "content", "complaint"),
    [
        ("m.mlir", b"", "empty"),
        ("m.mlir", b" \n", "empty"),
        ("m.onnx", LFS, "Git LFS pointer"),
        ("m.onnx", b"<!DOCTYPE html><html>", "web page"),
        ("m.onnx", kit.Program.from_onnx(NEGATE).source[:25], "truncated"),
        ("m.mlir", ADD.encode("utf-16"), "UTF-8"),
        ("m.mlir", BANNER + ADD + BANNER + ADD, "2 IR dumps"),
        ("m.md", f"```\n{ADD}```\n```\n{ADD}```", "2 code blocks"),
        ("m.pt", pickle.dumps([1]), "pickle"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 20 else "",
)
def test_what_is_no_program_is_named(tmp_path, name, content, complaint):
    with pytest.raises(kit.KitError, match=complaint):
        load(tmp_path, name, content)


def test_bytecode(tmp_path):
    (tmp_path / "m.mlir").write_text(ADD)
    tool("iree-opt", tmp_path / "m.mlir", "--emit-bytecode", "-o", tmp_path / "m.mlirbc")
    program = kit.Program.load(tmp_path / "m.mlirbc", inputs=["4xf32=1"] * 2, expected=["4xf32=2"])
    grid = kit.sweep(program, ["iree@2.9.0", "iree@local"], "vmvx")
    assert list(grid.frame.verdict) == ["untested", "ok"]


@pytest.mark.parametrize("resource", ["__elided__", "torch_tensor_4"])
def test_elided_weights_are_not_a_compilers_error(resource):
    program = kit.Program.from_mlir(SUB_FOLD.replace("dense<1.0>", f"dense_resource<{resource}>"))
    with pytest.raises(kit.KitError, match="weights were elided"):
        kit.check(program)


@pytest.mark.parametrize("gap", ["", " ", "\n", "\n\t"])
def test_weights_are_found_however_their_section_is_laid_out(gap):
    section = '{-# dialect_resources: { builtin: { one: "0x040000000000803F" } } #-}'
    function = """func.func @main() -> tensor<1xf32> {
      %one = arith.constant dense_resource<one> : tensor<1xf32>
      return %one : tensor<1xf32>
    }"""
    program = kit.Program.from_mlir(function + section.replace(" ", gap), expected=[[1]])
    assert kit.check(program, backend="vmvx").verdict == "ok"


def test_a_lone_executable_is_really_compiled(tmp_path):
    case = kit.Case("iree-24876-data-tiling-large-vector")
    options = case.options()
    dumping = [*options["flags"], f"--iree-hal-dump-executable-sources-to={tmp_path}"]
    whole = kit.check(case.program(), case.affected, flags=dumping)
    outcomes = [
        kit.check(kit.Program.load(f), case.affected, **options) for f in tmp_path.glob("*.mlir")
    ]
    assert [o.signature for o in outcomes if o.verdict != "compiled"] == [whole.signature]
    assert all("lone hal.executable" in outcome.notes[0] for outcome in outcomes)


def external(folder, location):
    model = onnx.parser.parse_model(onnx_text("m (float[2] x) => (float[2] y) { y = Add(x, w) }"))
    weight = onnx.numpy_helper.from_array(np.float32([1, 2]), "w")
    onnx.external_data_helper.set_external_data(weight, location, length=8)
    weight.ClearField("raw_data")
    model.graph.initializer.append(weight)
    return load(folder, "m.onnx", model.SerializeToString())


def test_external_data_stays_inside_the_models_folder(tmp_path):
    folder, outside = tmp_path / "model", tmp_path / "outside.bin"
    folder.mkdir()
    outside.write_bytes(bytes(8))
    (folder / "link.bin").symlink_to(outside)
    for location in ("../outside.bin", str(outside), "link.bin"):
        with pytest.raises(kit.KitError, match="outside its folder"):
            external(folder, location)


@pytest.mark.parametrize(("content", "complaint"), [(LFS, "LFS"), (bytes(3), "external data")])
def test_damaged_external_data(tmp_path, content, complaint):
    (tmp_path / "w.bin").write_bytes(content)
    with pytest.raises(kit.KitError, match=complaint):
        external(tmp_path, "w.bin")


def test_oversized_programs_and_tensors_are_refused(tmp_path):
    with (tmp_path / "m.onnx").open("wb") as sparse:
        sparse.truncate(3 * 1024**3)
    with pytest.raises(kit.KitError, match="the limit is 2"):
        kit.Program.load(tmp_path / "m.onnx")
    with pytest.raises(kit.KitError, match="smaller shapes"):
        kit.check(kit.Program.from_mlir(ADD.replace("<4x", "<100000x100000x")))
