"""The scripts of TVM, XLA and ONNX Runtime do without the kit what its workers did."""

import subprocess

import ml_dtypes
import numpy as np
import pytest
from support import REPORTS, onnx_text

import kit
from kit.compilers.registry import configure, open_build, select_one
from kit.core.errors import Failure
from kit.execution.install import environment_of
from kit.execution.job import Job
from kit.reports.privacy import Scrubber

TVM, ORT, XLA = "tvm@0.27.0.post1", "onnxruntime@1.32.0", "xla@0.10.2"
X = np.float32([1, -2])
NEGATE = kit.Program.from_onnx(
    onnx_text("m (float[2] x) => (float[2] y) { y = Neg(x) }"), inputs=[X]
)
NARROW = kit.Program.from_onnx(
    onnx_text("m (bfloat16[2] x) => (bfloat16[2] y) { y = Identity(x) }"),
    inputs=[X.astype(ml_dtypes.bfloat16)],
)
STABLEHLO = kit.Program.from_mlir(
    """func.func @main(%x: tensor<2xf64>) -> tensor<2xf64> {
      %y = stablehlo.negate %x : tensor<2xf64>
      return %y : tensor<2xf64>
    }""",
    inputs=[[1, -2]],
)
PRIVATE_KERNEL = kit.Program.from_relax(
    """
    @T.prim_func(private=True, s_tir=True)
    def scale(a: T.Buffer((2,), "float32"), factor: T.float32, b: T.Buffer((2,), "float32")):
        for i in range(2):
            b[i] = a[i] * factor
    """,
    inputs=[X, 2],
)
WITH_NAN = kit.Program.load(
    REPORTS / "xla" / "fast-min-max.mlir", inputs=["4xf32=nan 1 nan 1", "4xf32=1 nan 1 nan"]
)


def run_last_command(program, outcome, folder):
    """Run it as a report has it, without this machine's paths."""
    program.replace(inputs=outcome.inputs or None).save(folder)
    path = f"{environment_of(select_one(outcome.toolchain))}/bin:/usr/bin:/bin"
    command = Scrubber({})(outcome.commands[-1])
    assert "kit" not in command and "'\"'\"'" not in command and command.count("\n") < 60
    return subprocess.check_output(["sh", "-c", command], cwd=folder, env={"PATH": path}, text=True)


@pytest.mark.parametrize(
    ("program", "on", "options"),
    [
        (NEGATE, "tvm@0.19.0", {"flags": ["--pipeline=zero"], "target": "host"}),
        (PRIVATE_KERNEL, "tvm@0.25.0", {}),
        (NEGATE, "onnxruntime@1.15.1", {"opt_level": "O1"}),
        (NARROW, ORT, {"flags": ["--intra-op-num-threads=1", "--session.disable_prepacking=1"]}),
        (STABLEHLO, "xla@0.4.13", {}),
        (WITH_NAN, XLA, {"flags": ["--xla_cpu_enable_fast_min_max=true"]}),
    ],
    ids=["old TVM", "a private kernel", "old ORT", "bfloat16", "no jax", "a flag that is reset"],
)
def test_the_command_gives_the_same_outputs(program, on, options, tmp_path):
    outcome = kit.check(program, on, **options)
    run_last_command(program, outcome, tmp_path)
    saved = [np.load(path).tobytes() for path in sorted(tmp_path.glob("output_*.npy"))]
    assert saved and saved == [output.tobytes() for output in outcome.outputs]


@pytest.mark.parametrize("metric", ["run-time", "compile-time", "size", "memory"])
@pytest.mark.parametrize("on", [TVM, ORT, XLA])
def test_the_command_gives_a_figure(on, metric, tmp_path):
    program = STABLEHLO if on == XLA else NEGATE
    outcome = kit.check(program, on, metric=metric)
    figure = float(run_last_command(program, outcome, tmp_path))
    assert figure >= 0 if metric == "memory" else figure > 0
    if metric == "size":
        assert figure == pytest.approx(outcome.measurement.value, rel=0.05)


@pytest.mark.parametrize(("program", "on"), [(NEGATE, ORT), (STABLEHLO, XLA)], ids=[ORT, XLA])
def test_a_written_test_passes_only_with_the_right_values(program, on):
    setup = configure(select_one(on), None, {"opt_level": "O0"})
    build = open_build(setup.toolchain)

    def run_test(expected):
        outcome = kit.check(program.replace(inputs=[[1, -2]], expected=[expected]), on)
        with Job(setup.options) as job:
            build.run_test(build.end_to_end_test(program, outcome, job), job)

    run_test([-1, 2])
    with pytest.raises(Failure) as raised:
        run_test([-1, 3])
    assert raised.value.verdict == "wrong"
