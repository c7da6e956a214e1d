"""How XLA's flags are spelled, and how its dumps and complaints are read."""

import pytest

from kit.compilers.xla import diagnostics, flags, releases
from kit.compilers.xla.tracing import Dump, Dumps
from kit.core.errors import Failure, UnknownOption, Verdict
from kit.core.options import Options
from kit.core.toolchain import Toolchain


def test_lists_of_disabled_passes_are_merged_since_xla_keeps_only_the_last():
    options = Options.of({"flags": ["--xla_disable_hlo_passes=a,b --xla_x=1"], "opt_level": "O0"})
    assert flags.flags_for(flags.with_passes_disabled(options, ["b", "c"])) == [
        "--xla_backend_optimization_level=0",
        "--xla_x=1",
        "--xla_disable_hlo_passes=a,b,c",
    ]


def test_a_target_that_xla_would_ignore_is_refused():
    assert flags.flags_for(Options.of({"target": "avx2"})) == ["--xla_cpu_max_isa=AVX2"]
    with pytest.raises(UnknownOption, match="instruction sets"):
        flags.flags_for(Options.of({"target": "znver4"}))


def test_a_value_with_a_space_is_quoted():
    assert flags.as_variable(["--xla_dump_to=a b", "--x"]) == '--xla_dump_to="a b" --x'


@pytest.mark.parametrize(
    ("release", "has_jax", "has_old_numpy"),
    [("0.4.13", False, True), ("0.4.25", True, True), ("0.4.26", True, False)],
)
def test_what_comes_with_a_jaxlib(release, has_jax, has_old_numpy):
    needed = releases.requirements(Toolchain("xla", release))
    assert (f"jax=={release}" in needed, "numpy<2" in needed) == (has_jax, has_old_numpy)


def test_a_failed_check_has_one_signature_whatever_the_sizes_and_names():
    def understood(line, size):
        log = f"F1229 02:36:27.5 20423 cc/simplifier.cc:{line}] Check failed: f32[{size}] vs {size}"
        log += f' "add.{size}"' if size > 9 else ' "add"'
        crash = Failure(Verdict.CRASH, "the compiler died of SIGABRT in compile", "compile")
        return diagnostics.understood(crash, log)

    one, other = understood(586, 7), understood(600, 12)
    assert one.message.endswith('SIGABRT: simplifier.cc: Check failed: f32[7] vs 7 "add"')
    assert one.signature == other.signature == "simplifier.cc: Check failed: f32 vs N"


def test_a_trace_has_the_passes_that_changed_more_than_metadata(tmp_path):
    steps = [
        ("pipeline-start", "dce", "x = f32[] add(a, b)"),
        ("dce", "algsimp", 'x = f32[] add(a, b), metadata={op_name="}"}'),
        ("algsimp", "cse", "x = f32[] copy(a)"),
    ]
    dumps = []
    for after, before, text in steps:
        (tmp_path / after).write_text(text)
        dumps.append(Dump(tmp_path / after, "simplification", after, before))
    found = Dumps(dumps, None)
    assert [each.name for each in found.as_trace("xla@0.10.2", "cpu")] == ["input", "algsimp"]
    assert found.passes == ["dce", "algsimp", "cse"]
