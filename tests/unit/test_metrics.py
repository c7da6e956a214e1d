"""Metrics against a fake compiler whose bug puts a stall, and no wrong value, into `double neg`."""

import itertools
import threading
import time
from contextlib import contextmanager
from dataclasses import dataclass

import fake
import numpy as np
import pytest

import kit
from kit.analysis.check.sampling import LOOKS, compare
from kit.compilers.measuring import Measurable, Meter
from kit.compilers.registry import compilers
from kit.core.predicate import Answer

SLOW = "inc double neg inc"
BY_TIME = {"metric": "run-time", "good": fake.release(0)}


@dataclass
class TimedModule(fake.FakeModule, Measurable):
    compiler: "StallingCompiler"

    def run_time(self, interface, inputs):
        return Meter(self._sample, "counting")

    def _sample(self):
        alone = self.compiler.sampling.acquire(blocking=False)
        self.compiler.samples.append(alone)
        time.sleep(0.001)  # so that another thread would get its turn
        if alone:
            self.compiler.sampling.release()
        return 1 + 9 * self.source.count(b"stall")


class StallingBuild(fake.TracingBuild):
    def compile(self, program, job):
        return TimedModule(super().compile(program, job).source, self.compiler)

    def miscompiled(self, source, flags):
        changed = {"y": b"double stall neg", "w": b"double nop"}
        return source.replace(b"double neg", changed.get(self.state, b"double neg"))


class StallingCompiler(fake.FakeCompiler):
    """In its history, y is slow, and w is fast and wrong."""

    def __init__(self, history):
        super().__init__(history, guilty_pass="third")
        self.sampling, self.samples = threading.Lock(), []

    def open(self, toolchain):
        return StallingBuild(self, super().open(toolchain).state)


@contextmanager
def installed(history):
    with fake.installed(history), pytest.MonkeyPatch.context() as patch:
        patch.setitem(compilers(), "fake", compiler := StallingCompiler(history))
        yield compiler


def noisy(seconds, rng, spread=0.25):
    return Meter(lambda: seconds * rng.lognormal(0, spread), "a guess")


def test_the_values_come_first_and_then_the_figure():
    with installed("nyw"):
        grid = kit.sweep(fake.program(SLOW), "fake", **BY_TIME)
    assert list(grid.verdicts().values()) == ["ok", "regressed", "wrong"]
    _, slow, wrong = grid
    figure = {"metric": "run-time", "value": 10, "low": 10, "high": 10, "unit": "seconds"}
    assert slow.to_json()["measurement"] == figure and not wrong.measurement


def test_a_loss_below_the_factor_or_with_no_baseline_is_ok():
    with installed("ny"):
        program, on = fake.program(SLOW), fake.release(1)
        assert kit.check(program, on, **BY_TIME, factor=20).verdict == "ok"
        alone = kit.check(program, on, metric="run-time")
    assert (alone.verdict, alone.measurement.value) == ("ok", 10)


def test_no_figure_comes_from_the_cache_and_no_two_are_taken_at_once():
    with installed("nyyyyyyy") as compiler:
        for _ in range(2):
            compiler.samples.clear()
            assert not any(o.cached for o in kit.sweep(fake.program(SLOW), "fake", **BY_TIME))
            assert len(compiler.samples) > 7 * 2 * LOOKS[0] and all(compiler.samples)


def test_a_baseline_that_is_wrong_or_a_metric_that_is_lacking_gives_no_verdict():
    with installed("wy"):
        program, on = fake.program(SLOW), fake.release(1)
        assert kit.check(program, on, **BY_TIME).verdict == "untested"
        lacking = kit.check(program, on, metric="memory")
    assert lacking.verdict == "untested" and "cannot measure peak memory" in lacking.message


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"metric": "speed"}, "run-time"),
        ({"factor": 2}, "metric"),
        ({"metric": "run-time", "factor": 2}, "good"),
        ({**BY_TIME, "factor": 0.5}, "factor"),
        ({"metric": "run-time", "good": "iree@3.6.0"}, "cannot be the baseline"),
    ],
)
def test_options_that_would_be_ignored_are_refused(options, complaint):
    with installed("ny"), pytest.raises(kit.KitError, match=complaint):
        kit.check(fake.program(SLOW), fake.release(1), **options)


@pytest.mark.parametrize(
    ("history", "good", "edges"),
    [("nnyyynn", 0, (2, 5)), ("nnyyynn", None, (2, 5)), ("yyynn", 4, (None, 3))],
)
def test_bisect_finds_the_edges_on_either_side_of_the_baseline(history, good, edges):
    baseline = {} if good is None else {"good": fake.release(good)}
    with installed(history):
        found = kit.bisect(fake.program(SLOW), "fake", metric="run-time", **baseline)
    came, went = (None if edge is None else fake.release(edge) for edge in edges)
    assert found.fixed_in == went and (came is None or found.first_bad == came)


@pytest.mark.parametrize("baseline", [{}, {"good": fake.release(0)}, {"good": fake.release(2)}])
def test_blame_proves_the_pass(baseline):
    with installed("nyn"):
        blame = kit.blame(fake.program(SLOW), fake.release(1), metric="run-time", **baseline)
    assert blame.proved_pass == "third" and "First slow after third" in blame.summary


def test_reduce_keeps_the_slowdown():
    with installed("ny"):
        reduced = kit.reduce(fake.program(f"neg inc {SLOW} double"), fake.release(1), **BY_TIME)
    assert fake.parse(reduced.program.source)[0] == ["double", "neg"]
    assert reduced.outcome.verdict == "regressed"


def test_noise_is_not_taken_for_a_slowdown_nor_hides_one():
    rng = np.random.default_rng(0)
    same, double = (
        [compare(noisy(times, rng), noisy(1, rng), 1.5, 60).is_worse for _ in range(40)]
        for times in (1, 2)
    )
    assert Answer.YES not in same and double.count(Answer.YES) >= 38


def test_a_ratio_at_the_factor_is_unknown():
    either_side = Meter(itertools.cycle([1.3, 1.7]).__next__, "a guess")
    result = compare(either_side, Meter(lambda: 1, "a guess"), 1.5, 60)
    assert (result.is_worse, result.samples) == (Answer.UNKNOWN, LOOKS[-1])


def test_a_machine_that_slows_down_slows_both_alike():
    drifting = Meter(itertools.count(10).__next__, "a guess")
    assert compare(drifting, drifting, 1.5, 60).is_worse is Answer.NO
