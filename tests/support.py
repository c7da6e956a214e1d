"""Programs and helpers that several test files use."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import psutil
from hypothesis import settings

import kit

seeded = settings(derandomize=True, max_examples=150, deadline=None, database=None)

REPORTS = Path(__file__).parent / "reports"
ADD = """
func.func @main(%a: tensor<4xf32>, %b: tensor<4xf32>) -> tensor<4xf32> {
  %sum = arith.addf %a, %b : tensor<4xf32>
  return %sum : tensor<4xf32>
}
"""
# Wrong on vmvx up to 3.4.0.
SUB_FOLD = """
func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
  %one = arith.constant dense<1.0> : tensor<4xf32>
  %next = arith.addf %x, %one : tensor<4xf32>
  %y = arith.subf %x, %next : tensor<4xf32>
  return %y : tensor<4xf32>
}
"""


def add(expected=(2, 4, 6, 8)):
    return kit.Program.from_mlir(ADD, inputs=[[1, 2, 3, 4]] * 2, expected=[list(expected)])


def sub_fold():
    return kit.Program.from_mlir(SUB_FOLD, inputs=[[0, 1, 2, 3]], expected=[[-1] * 4])


def onnx_text(graph, opset=17):
    return f'<ir_version: 8, opset_import: ["" : {opset}]>\n{graph}'


def command(*arguments):
    return [sys.executable, "-m", "kit", *map(str, arguments)]


def cli(*arguments, cwd=None, **environment):
    return subprocess.run(
        command(*arguments),
        capture_output=True,
        text=True,
        cwd=cwd,
        env={**os.environ, **{name: str(value) for name, value in environment.items()}},
        timeout=600,
    )


def cli_json(*arguments, **options):
    return json.loads(cli(*arguments, "--json", **options).stdout)


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.02)
    return value


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def own_build(folder: Path, toolchain="iree@local"):
    """A developer's build folder whose tools are scripts that start a release's real ones."""
    from kit.compilers.iree.tools import locate
    from kit.compilers.registry import select_one

    build = locate(select_one(toolchain))
    (folder / "tools").mkdir(parents=True, exist_ok=True)
    for name in ("iree-compile", "iree-opt", "iree-run-module"):
        script = folder / "tools" / name
        script.write_text(f'#!/bin/sh\nexec "{build.tool(name)}" "$@"\n')
        script.chmod(0o755)
    return f"iree@{folder}"
