"""Status 1 means only that the compiler failed."""

import signal
import sys

import fake
import pytest
from support import ADD, REPORTS, onnx_text

import kit
from kit import cli


def status_of(monkeypatch, *arguments):
    monkeypatch.setattr(sys, "argv", ["kit", *map(str, arguments)])
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    monkeypatch.setattr(cli, "gc", type("gc", (), {"set_threshold": abs, "freeze": int}))
    with pytest.raises(SystemExit) as stop:
        cli.main()
    return stop.value.code


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.onnxtxt", (REPORTS / "safety" / "nested-40.onnxtxt").read_text()),
        ("b.onnxtxt", onnx_text("main () => (float y) {" + "y = If(c) <g = t () => () {" * 10**5)),
        ("c.relax", "import tvm\nx = " + "-" * 10**5 + "1"),
        ("d.relax", "import tvm\nx = " + "1 + " * 10**5 + "1"),
    ],
    ids=lambda text: text[:9],
)
def test_deep_nesting_is_a_mistake_in_the_request(name, text, tmp_path, monkeypatch, capsys):
    (tmp_path / name).write_text(text)
    assert status_of(monkeypatch, "check", tmp_path / name) == 2
    assert "nested too deeply" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("error", "status", "words"),
    [
        (MemoryError, 125, "ran out of memory"),
        (RecursionError, 2, "nested too deeply"),
        (KeyError, 125, "The kit itself failed"),
        (EOFError, 125, "The kit itself failed"),
        (KeyboardInterrupt, 130, "Interrupted"),
    ],
)
def test_the_kits_own_trouble_is_not_a_verdict(error, status, words, tmp_path, monkeypatch, capsys):
    def fail(*arguments, **options):
        raise error

    monkeypatch.setattr(kit, "trace", fail)
    (tmp_path / "add.mlir").write_text(ADD)
    assert status_of(monkeypatch, "trace", tmp_path / "add.mlir") == status
    said = capsys.readouterr().err
    assert words in said and "Traceback" not in said


@pytest.mark.parametrize(
    ("arguments", "when_right", "words"),
    [
        (["bisect", "m/a.chain", "--on", "fake"], 0, "Nothing is known"),
        (["triage", "m/a.chain", "--on", "fake", "-o", "r"], 2, "Nothing is known"),
        (["triage", "m/a.chain", "--on", "fake@1.0.0", "-o", "r"], 2, "not known whether"),
        (["hunt", "m", "--on", "fake"], 0, "Nothing was compared"),
    ],
)
def test_a_search_that_compared_nothing(
    arguments, when_right, words, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(fake.ChainFormat, "recognises", lambda _, text, path: "inc" in text)
    (tmp_path / "m").mkdir()
    (tmp_path / "m/a.chain").write_text("inc")
    with fake.installed("??"):
        assert status_of(monkeypatch, *arguments) == 125
    assert words in "".join(capsys.readouterr())
    with fake.installed("nn"):
        assert status_of(monkeypatch, *arguments) == when_right


def test_a_release_that_cannot_be_had_has_not_failed(monkeypatch):
    with fake.installed("?"):
        assert status_of(monkeypatch, "toolchains", "install", fake.release(0)) == 125
