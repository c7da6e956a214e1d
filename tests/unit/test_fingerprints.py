import os

import pytest

from kit.execution.fingerprints import files_named, files_read_by, fingerprint, with_names_replaced


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "my specs").mkdir()
    for name in ("w.irpa", "a.mlir", "my specs/a.mlir"):
        (tmp_path / name).write_text("1")


@pytest.mark.parametrize(
    ("flag", "names"),
    [
        ("--x=w.irpa", ["w.irpa"]),
        ("--x=model=w.irpa", ["w.irpa"]),
        ("--x=my specs/a.mlir@entry", ["my specs/a.mlir"]),
        ("--x=a.mlir,w.irpa", ["a.mlir", "w.irpa"]),
        ("preload{paths=a.mlir other=1}", ["a.mlir"]),
        ("--x=absent.mlir", []),
    ],
)
def test_the_files_that_a_flag_names(flag, names):
    assert files_named([flag]) == names


def test_only_whole_names_are_replaced():
    flag = with_names_replaced("--x=data.mlir,a.mlir@a", {"a.mlir": "b.mlir"})
    assert flag == "--x=data.mlir,b.mlir@a"


def test_a_file_in_a_named_folder_counts_even_with_its_size_and_time_kept(tmp_path):
    path = tmp_path / "my specs/a.mlir"
    before, status = fingerprint(files_read_by(["--x=my specs"])), path.stat()
    while path.stat().st_ctime_ns == status.st_ctime_ns:
        path.write_text("2")
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert fingerprint(files_read_by(["--x=my specs"])) != before
