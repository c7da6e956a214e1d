"""What a kill leaves is swept later, and what a live process has is not."""

import subprocess
import sys

from kit.core import saved_files, scratch

HOLDING = """
import sys, pathlib
from kit.core import scratch
held = scratch.folder(pathlib.Path(sys.argv[1]))
print(held.name, flush=True)
sys.stdin.read()
"""


def test_only_a_dead_processes_folder_is_swept(tmp_path):
    theirs = {"kit-notebooks", ".kit-mine", "kit-00000000-999999999-of-another-machine"}
    for name in theirs:
        (tmp_path / name).mkdir()
    command = [sys.executable, "-c", HOLDING, tmp_path]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        held = tmp_path / process.stdout.readline().decode().strip()
        scratch.sweep(tmp_path)
        assert held.is_dir()
        process.kill()
    saved_files.write(tmp_path, {"result": b""})
    assert {path.name for path in tmp_path.iterdir()} == {*theirs, "result"}
