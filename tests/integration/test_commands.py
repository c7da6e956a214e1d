import contextlib
import shlex

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import SUB_FOLD, cli_json, seeded, sub_fold

import kit
from kit.compilers.iree.commands import parse_command

FLAGS = [
    "--iree-hal-target-backends=rocm",
    "--iree-hip-target=gfx90a",
    "--iree-opt-level=O3",
    "--x=a b",
]
JOINED = shlex.join(FLAGS)
PARSED = {"backend": "hip", "target": "gfx90a", "opt_level": "O3", "flags": ["--x=a b"]}


@pytest.mark.parametrize(
    "text",
    [
        f"iree-compile m.mlir {JOINED} -o m.vmfb",
        "```sh\r\n$ ~/build/tools/iree-compile \\ \r\n  "
        + " \\\r\n  ".join(map(shlex.quote, FLAGS))
        + " m.mlir\r\n```",
        f"iree-import-onnx m.onnx -o m.mlir && iree-compile $MODEL {JOINED} 2> log | less -R",
        f"iree-compile.exe ^\n {JOINED} --mlir-print-ir-after-all m.mlir\nerror: it failed -x",
        "iree-compile --iree-hal-target-device hip \u2013iree-rocm-target gfx90a "
        "-iree-opt-level O3 --x=\u201ca b\u201d --iree-hal-dump-executable-files-to d - -o=$OUT",
    ],
)
def test_one_command_however_it_is_pasted(text):
    assert parse_command(text, ()) == PARSED


def test_data_tiling_becomes_portable():
    text = "iree-compile --iree-opt-data-tiling=0 --iree-dispatch-creation-experimental-data-tiling"
    assert parse_command(text, ()) == {"data_tiling": "late", "flags": []}


def test_iree_opt():
    text = 'iree-opt --split-input-file --cse m.mlir --canonicalize="top-down=false" --known=1'
    assert parse_command(text, {"known"}) == {
        "passes": ["cse", "canonicalize{top-down=false}"],
        "flags": ["--known=1"],
    }
    text = 'iree-opt --pass-pipeline="builtin.module(\n  func.func(cse, canonicalize))" m.mlir'
    assert parse_command(text, ())["passes"] == ["builtin.module(func.func(cse,canonicalize))"]


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("gcc x.c", "no iree-compile"),
        ("iree-compile --x='a", "quotes"),
        ("iree-opt m.mlir", "no pass"),
    ],
)
def test_mistakes(text, complaint):
    with pytest.raises(kit.KitError, match=complaint):
        parse_command(text, ())


def test_nothing_reaches_a_shell(tmp_path):
    with pytest.raises(kit.KitError, match="needs a shell"):
        kit.check(sub_fold(), command=f'iree-compile "--x=$(touch {tmp_path}/ran)"')
    with pytest.raises(kit.KitError, match="no iree-compile"):
        kit.check(sub_fold(), command="")
    text = f"iree-compile --iree-hal-target-backends=vmvx m.mlir; touch {tmp_path}/ran"
    assert kit.check(sub_fold(), command=text).verdict == "ok"
    assert not (tmp_path / "ran").exists()


def test_a_new_spelling_on_an_old_release(tmp_path):
    (tmp_path / "m.mlir").write_text(SUB_FOLD)
    (tmp_path / "c.txt").write_text(
        "\ufeffiree-compile m.mlir --iree-hal-target-backends=vmvx --iree-opt-level=O2"
    )
    values = ["--input", "4xf32=1", "--expect", "4xf32=-1", "--command", "@c.txt"]
    result = cli_json("check", "m.mlir", "--on", "iree@3.0", *values, cwd=tmp_path)
    assert (result["verdict"], result["backend"]) == ("wrong", "vmvx")
    assert "O2 was dropped" in result["notes"][0]


@seeded
@given(
    st.lists(st.from_regex(r"--x[a-c]{1,3}(=[a-z(){},;|<> \"'\\=]{1,9})?", fullmatch=True)),
    st.sampled_from([" ", " \\\n "]),
)
def test_quoted_flags_come_back(flags, separator):
    text = separator.join(["iree-compile", "m.mlir", *map(shlex.quote, flags)])
    assert parse_command(text, ()) == {"flags": flags}


@seeded
@given(st.text("-=o x'\"\\\n|$`#", max_size=20))
def test_any_text_gives_flags_or_a_message(text):
    with contextlib.suppress(kit.KitError):
        assert all(
            flag.startswith("--") for flag in parse_command(f"iree-compile {text}", ())["flags"]
        )
