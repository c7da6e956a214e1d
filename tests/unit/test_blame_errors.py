"""A pass leaves IR that only the last pass refuses."""

import fake
import pytest
from fake import PASSES, release

import kit
from kit.ir.trace import Edit, Trace, compress

PROGRAM = fake.program("inc double")


class RefusingBuild(fake.TracingBuild):
    def _texts(self, program, flags):
        text = program.text
        first = text.split()[0]
        start = PASSES.index(first) + 1 if first in PASSES else 0
        has_bug = self.state == "y" and set(self.compiler.needs_flags) <= set(flags)
        for name in PASSES[start:-1]:
            text += " invalid" if has_bug and name == self.compiler.guilty_pass else ""
            yield name, text

    def _is_invalid(self, program, flags):
        return any(
            "invalid" in text for _, text in [(0, program.text), *self._texts(program, flags)]
        )

    def compile(self, program, job):
        if self._is_invalid(program, job.options.flags):
            raise kit.Failure(kit.Verdict.COMPILE_ERROR, "invalid IR", "invalid IR")
        return fake.FakeModule(program.source)

    def trace(self, program, job, complete=False):
        steps = self._texts(program, job.options.flags)
        edits = [Edit("input", compress(program.text))]
        edits += [Edit(name, compress(f"{name} {text}")) for name, text in steps]
        if not self._is_invalid(program, job.options.flags):
            return Trace("fake", "cpu", edits)
        failure = {"verdict": kit.Verdict.COMPILE_ERROR, "stopped_in": PASSES[-1]}
        return Trace("fake", "cpu", edits, **failure)


@pytest.fixture(autouse=True)
def refusing(monkeypatch):
    monkeypatch.setattr(fake, "TracingBuild", RefusingBuild)


@pytest.mark.parametrize("guilty", PASSES[:-1])
def test_the_cause_is_told_from_the_pass_that_complains(guilty):
    with fake.installed("yn", guilty_pass=guilty):
        result = kit.blame(PROGRAM, release(0), cache=False).to_json()
    assert (result["pass"], result["detected_in"], result["proved"]) == (guilty, PASSES[-1], True)


def test_with_no_good_setup_the_error_is_only_detected():
    with fake.installed("yy", guilty_pass="second"):
        result = kit.blame(PROGRAM, release(0), cache=False)
    assert (result.pass_name, result.method, result.proved_pass) == (PASSES[-1], "detected", None)


def test_a_flag_that_cures_it_is_a_workaround_and_no_proof():
    with fake.installed("yy", guilty_pass="second", needs_flags=("--fuse",)):
        result = kit.blame(PROGRAM, release(0), flags=["--other", "--fuse"], cache=False)
    assert (result.pass_name, result.method, result.proved_pass) == ("second", "option", None)
    assert result.cured_by_dropping == ("--fuse",) and "drop --fuse" in repr(result)
