"""Blame on a compiler whose passes can be left out, where a cure is not yet a cause."""

from dataclasses import dataclass

import fake
import pytest

import kit
from kit import plugin
from kit.compilers import capabilities
from kit.compilers.registry import compilers
from kit.ir.trace import Edit, Trace, compress

# Each is a name, the ops that it matches, and what it makes of them.
PREPARE = ("prepare", "double nop neg", "double neg")
MISCOMPILE = ("miscompile", "double neg", "double nop")
HARMLESS = ("harmless", "nop inc", "inc")
FUSE = ("fuse", "double neg", "fused")
REFUSE = ("refuse", "double neg", None)
PROGRAM = "nop inc double nop neg"


class FailingModule(plugin.Module):
    def run(self, interface, inputs):
        raise kit.Failure(kit.Verdict.RUNTIME_ERROR, "invalid", "invalid")


@dataclass
class Optimiser(plugin.Build, capabilities.Tracing, capabilities.LeavingOut):
    compiler: "Pipeline"
    has_bug: bool

    def identity(self, options):
        return repr(self)

    def steps(self, program, job):
        text = program.text
        for name, before, after in self.compiler.passes:
            is_left_out = f"--without={name}" in job.options.flags
            is_fixed = not self.has_bug and name in self.compiler.faulty
            if before in text and not is_left_out and not is_fixed:
                text = after and text.replace(before, after)
                yield name, text
                if text is None:
                    return

    def compile(self, program, job):
        *_, (_, text) = ("input", program.text), *self.steps(program, job)
        if text is None:
            raise kit.Failure(kit.Verdict.COMPILE_ERROR, "refused", "refused")
        if "invalid" in text:
            return FailingModule()
        is_broken = self.has_bug and "kernel" in self.compiler.faulty
        is_broken = is_broken or "fuse" in self.compiler.faulty  # no release mends the kernel
        return fake.FakeModule(
            text.replace("fused", "double" if is_broken else "double neg").encode()
        )

    def trace(self, program, job, complete=False):
        steps = [("input", program.text), *self.steps(program, job)]
        edits = [Edit(name, compress(text)) for name, text in steps if text]
        if steps[-1][1]:
            return Trace("fake", "cpu", edits)
        return Trace(
            "fake",
            "cpu",
            edits,
            plugin.Language(),
            kit.Verdict.COMPILE_ERROR,
            "refused",
            steps[-1][0],
        )

    def optional_passes(self, program, job):
        return [name for name, *_ in self.compiler.passes if name not in self.compiler.needed]

    def without_passes(self, options, names):
        return options.changed(flags=(*options.flags, *(f"--without={name}" for name in names)))

    def as_program(self, snapshot, job):
        return kit.Program("chain", snapshot.text.encode())

    def ops_brought_in(self, snapshot):
        return ["fused"] if snapshot.name == "fuse" else []


class InterpretingOptimiser(Optimiser, capabilities.Evaluating):
    def evaluate(self, program, snapshot, interface, inputs, job):
        source = snapshot.text.replace("fused", "double neg").encode()
        return fake.FakeModule(source).run(interface, inputs)


@dataclass
class Pipeline(fake.FakeCompiler):
    passes: tuple = ()
    faulty: tuple = ("miscompile", "take-over", "refuse")
    needed: tuple = ()
    interprets: bool = False

    def open(self, toolchain):
        kind = InterpretingOptimiser if self.interprets else Optimiser
        return kind(self, self.history[toolchain.version.major] == "y")


def blame(*passes, history="y", **behaviour):
    with fake.installed(history), pytest.MonkeyPatch.context() as patch:
        patch.setitem(compilers(), "fake", Pipeline(history, passes=passes, **behaviour))
        bad, good = (fake.release(history.find(state)) for state in "yn")
        return kit.blame(fake.program(PROGRAM), bad, good=good, where=False, cache=False)


either_proof = pytest.mark.parametrize(
    ("interprets", "method"), [(True, "interpreter"), (False, "unoptimised")]
)


@either_proof
def test_a_pass_that_only_prepares_is_not_blamed_though_leaving_it_out_cures(interprets, method):
    result = blame(HARMLESS, PREPARE, MISCOMPILE, interprets=interprets)
    assert (result.proved_pass, result.method) == ("miscompile", method)
    assert result.cured_by_leaving_out == ("miscompile",)
    assert result.last_right.name == "prepare"


@either_proof
def test_a_pass_is_named_though_another_takes_over_from_it(interprets, method):
    twice = ("take-over", "double nop neg", "nop double")
    first = ("miscompile", "double nop neg", "double nop")
    result = blame(HARMLESS, first, twice, interprets=interprets)
    assert (result.proved_pass, result.method) == ("miscompile", method)
    assert result.cured_by_leaving_out == ("miscompile", "take-over")


def test_a_pass_that_always_runs_is_proved_only_by_an_interpreter():
    passes, needed = (HARMLESS, PREPARE, MISCOMPILE), ("prepare", "miscompile")
    result = blame(*passes, needed=needed, interprets=True)
    assert (result.proved_pass, result.cured_by_leaving_out) == ("miscompile", ())
    result = blame(*passes, needed=needed)
    assert result.pass_name is None and "one that always runs" in result.summary


@pytest.mark.parametrize("interprets", [True, False])
def test_a_pass_is_not_proved_guilty_of_the_kernel_that_it_brings_in(interprets):
    result = blame(PREPARE, FUSE, faulty=("kernel",), interprets=interprets)
    assert (result.proved_pass, result.method) == (None, "left-out")
    assert "kernel" in result.summary and result.cured_by_leaving_out == ("fuse",)


@pytest.mark.parametrize("interprets", [True, False])
def test_a_release_that_runs_the_same_ir_rightly_shows_that_it_is_the_kernel(interprets):
    result = blame(PREPARE, FUSE, history="yn", faulty=("kernel",), interprets=interprets)
    assert (result.pass_name, result.candidates) == (None, ())
    assert "The kernel of fused is at fault" in result.summary


@pytest.mark.parametrize("interprets", [True, False])
@pytest.mark.parametrize(("history", "proved"), [("yn", "fuse"), ("ny", None)])
def test_only_a_later_release_that_keeps_the_kernel_proves_the_pass(interprets, history, proved):
    result = blame(PREPARE, FUSE, history=history, faulty=("fuse",), interprets=interprets)
    assert (result.pass_name, result.proved_pass) == ("fuse", proved)


def test_an_error_is_proved_by_putting_one_pass_back():
    result = blame(HARMLESS, ("refuse", "double nop neg", None))
    assert (result.proved_pass, result.detected_in) == ("refuse", "refuse")


def test_an_error_is_only_detected_if_it_takes_an_earlier_pass_too():
    result = blame(HARMLESS, PREPARE, REFUSE)
    assert (result.proved_pass, result.method, result.detected_in) == (None, "detected", "refuse")


def test_an_error_is_only_detected_if_the_ir_before_it_was_broken_already():
    breaking = ("miscompile", "nop inc double nop", "invalid double")
    result = blame(breaking, REFUSE)
    assert (result.proved_pass, result.method, result.detected_in) == (None, "detected", "refuse")


def test_a_pass_that_is_cleared_of_the_error_gives_way_to_the_one_whose_absence_cures():
    breaking = ("miscompile", "double nop neg", "double neg")
    result = blame(breaking, REFUSE, ("refuse again", "double neg", None), needed=("refuse again",))
    assert (result.pass_name, result.detected_in, result.proved) == ("miscompile", "refuse", False)
