"""XLA is given flags and HLO as people have them."""

import numpy as np
import pytest
from support import REPORTS

import kit

XLA = "xla@0.10.2"
FILES = REPORTS / "xla"


def test_a_flag_after_a_newline_takes_effect_though_jaxlib_resets_it():
    inputs = ["4xf32=nan 1 nan 1", "4xf32=1 nan 1 nan"]
    program = kit.Program.load(FILES / "fast-min-max.mlir", inputs=inputs)
    pasted = "--xla_cpu_enable_fast_math=false \\\n\t--xla_cpu_enable_fast_min_max=true\n"
    assert np.isnan(kit.compile(program, XLA).run(*program.inputs)).all()
    assert not np.isnan(kit.compile(program, XLA, flags=pasted).run(*program.inputs)).all()


@pytest.mark.parametrize(
    "flag", ["--xla_cpu_use_thunk_runtime=false", "--xla_cpu_enable_fast_math true --xla_x"]
)
def test_a_flag_that_xla_would_ignore_is_refused(flag):
    outcome = kit.check(kit.Program.load(FILES / "fast-min-max.mlir"), XLA, flags=flag)
    assert (outcome.verdict, outcome.reason) == ("untested", "unknown-option")


def test_optimised_hlo_is_right():
    outcome = kit.check(kit.Program.load(FILES / "optimised-softmax.hlo"), XLA)
    assert outcome.verdict == "ok" and "without its layouts" in " ".join(outcome.notes)


def test_a_bitcast_reads_memory_in_its_own_layout():
    x = np.arange(6, dtype="f").reshape(2, 3)
    program = kit.Program.load(FILES / "optimised-bitcast.hlo", inputs=[x], expected=[x.T])
    assert kit.check(program, XLA).verdict == "ok"


def test_a_bitcast_between_two_unusual_layouts(tmp_path):
    (tmp_path / "m.hlo").write_text("""HloModule m
    ENTRY e {
      p = f32[2,3,4] parameter(0)
      c = f32[2,3,4]{0,2,1} copy(p)
      b = s32[6,2,2]{1,0,2} bitcast(f32[2,3,4]{0,2,1} c)
      ROOT r = s32[6,2,2]{2,1,0} copy(b)
    }""")
    x = np.arange(24, dtype="f").reshape(2, 3, 4)
    memory = x.transpose(1, 2, 0).ravel().view("i4")
    y = np.lib.stride_tricks.as_strided(memory, (6, 2, 2), (8, 4, 48))
    program = kit.Program.load(tmp_path / "m.hlo", inputs=[x], expected=[y])
    assert kit.check(program, XLA).verdict == "ok"


def test_a_bitcast_in_the_comparator_of_a_sort(tmp_path):
    (tmp_path / "m.hlo").write_text("""HloModule m, is_scheduled=true
    %less (a: f32[], b: f32[]) -> pred[] {
      %a = f32[] parameter(0)
      %b = f32[] parameter(1)
      %i = s32[] bitcast(%a)
      %j = s32[] bitcast(%b)
      ROOT %lt = pred[] compare(%i, %j), direction=LT
    }
    ENTRY %main (x: f32[3]) -> f32[3] {
      %x = f32[3]{0} parameter(0)
      ROOT %y = f32[3]{0} sort(%x), dimensions={0}, is_stable=true, to_apply=%less
    }""")
    outcome = kit.check(kit.Program.load(tmp_path / "m.hlo", inputs=[[3, -1, -2]]), XLA)
    assert outcome.verdict == "ok" and outcome.outputs[0].tolist() == [-1, -2, 3]
