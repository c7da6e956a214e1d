"""Pasted commands. tests/integration/test_pasted_commands.py runs some."""

import contextlib
import shlex

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import seeded

import kit
from kit.compilers.iree import commands

FLAGS = [
    "--iree-hal-target-backends=rocm",
    "--iree-hip-target=gfx90a",
    "--iree-opt-level=O3",
    "--x=a b",
]
JOINED = shlex.join(FLAGS)
PARSED = {"backend": "hip", "target": "gfx90a", "opt_level": "O3", "flags": ["--x=a b"]}


def read(text, known=(), backend=None):
    return commands.parse_command(text, known.__contains__, backend)


def parse(text, known=()):
    return read(text, known).options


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
        "$ iree-compile m.mlir \\\n> " + " \\\n> ".join(map(shlex.quote, FLAGS)),
        "> iree-compile \\\n>   m.mlir \\\n>   " + JOINED,
        f"me@box:~/x$ iree-compile m.mlir 2>log >m.vmfb {JOINED}  # this fails",
        f"FLAGS='{' '.join(FLAGS[:3])}'\niree-compile m.mlir $FLAGS '--x=a b'",
        f"export T=gfx90a\nF=({FLAGS[0]}\n {FLAGS[2]})\n"
        "iree-compile m.mlir \"${F[@]}\" --iree-hip-target=${T} '--x=a b'",
        f"iree-compile m.mlir \\\n  # --iree-opt-level=O0 \\\n  {JOINED}",
    ],
)
def test_one_command_however_it_is_pasted(text):
    assert parse(text) == PARSED


def test_data_tiling_becomes_portable():
    text = "iree-compile --iree-opt-data-tiling=0 --iree-dispatch-creation-experimental-data-tiling"
    assert parse(text) == {"data_tiling": "late", "target": "default", "flags": []}


@pytest.mark.parametrize(
    "devices",
    [
        ["--iree-hal-target-device=hip[0]", "--iree-hal-target-device=hip[1]"],
        ["--iree-hal-target-device=gpu=hip"],
        ["--iree-hal-target-backends=llvm-cpu,vmvx"],
        ["--iree-hal-target-backends=llvm-cpu", "--iree-hal-target-backends=vmvx"],
    ],
)
def test_several_or_named_devices_stay_as_they_are(devices):
    assert parse(shlex.join(["iree-compile", *devices]))["flags"] == devices


def test_a_given_backend_replaces_the_commands_and_says_so():
    pasted = read(f"iree-compile {JOINED}", backend="llvm-cpu")
    assert pasted.options == {"opt_level": "O3", "flags": ["--x=a b"]}
    assert pasted.notes == ["the command's backend, hip, was replaced by llvm-cpu"]


def test_what_is_ignored_is_named():
    notes = read("iree-compile --compile-to=flow m.mlir\niree-opt --cse").notes
    assert "iree-opt" in notes[0] and "compile-to" in notes[1]


def test_iree_opt():
    text = 'iree-opt --split-input-file --cse m.mlir --canonicalize="top-down=false" --known=1'
    assert parse(text, {"known"}) == {
        "passes": ["cse", "canonicalize{top-down=false}"],
        "flags": ["--known=1"],
    }
    text = 'iree-opt --pass-pipeline="builtin.module(\n  func.func(cse, canonicalize))" m.mlir'
    assert parse(text)["passes"] == ["builtin.module(func.func(cse,canonicalize))"]


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("iree-compile --x='a", "quotes"),
        ("iree-opt m.mlir", "no pass"),
        ("iree-compile $FLAGS", "FLAGS needs a shell"),
        ("iree-compile m.mlir $X -o m.vmfb", "X needs a shell"),
        ('iree-compile m.mlir \\\n "${ARGS[@]}"', "needs a shell"),
        ("iree-compile m.mlir $(cat my.flags)", "needs a shell"),
        ("iree-compile m.mlir @my.flags", "file of flags"),
    ],
)
def test_mistakes(text, complaint):
    with pytest.raises(kit.KitError, match=complaint):
        parse(text)


@seeded
@given(
    st.lists(st.from_regex(r"--x[a-c]{1,3}(=[a-z(){},;|<> \"'\\=]{1,9})?", fullmatch=True)),
    st.sampled_from([" ", " \\\n "]),
)
def test_quoted_flags_come_back(flags, separator):
    text = separator.join(["iree-compile", "m.mlir", *map(shlex.quote, flags)])
    assert parse(text) == {"flags": flags, "target": "default"}


@seeded
@given(st.text("-=o x'\"\\\n|$`#", max_size=20))
def test_any_text_gives_flags_or_a_message(text):
    with contextlib.suppress(kit.KitError):
        assert all(flag.startswith("--") for flag in parse(f"iree-compile {text}")["flags"])
