"""`--metric`: measure a module whose values have been checked, and compare it with a baseline."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from kit.analysis.check.caching import key_for
from kit.analysis.check.memo import remembered
from kit.analysis.check.preparing import prepare_call
from kit.analysis.check.sampling import compare, sample_alone
from kit.compilers.measuring import Measurable, Meter
from kit.compilers.protocol import Build, Module
from kit.compilers.registry import open_for, select_one
from kit.core.errors import CannotRun, Failure, KitError, Reason, Unsupported, Untested, Verdict
from kit.core.measurement import Estimate, Measurement, Metric
from kit.core.outcome import Outcome
from kit.core.predicate import Answer
from kit.core.program import Program
from kit.core.setup import Setup
from kit.execution.job import Job

# A search that brings its own baseline asks many times, and can step around an unknown.
PROBE_SECONDS = 20
# Checks the values without the cache, and gives the module that it compiled, if there is one.
CheckValues = Callable[[Program, Setup, Build, Job], tuple[Outcome, Module | None]]


@dataclass(frozen=True)
class _Side:
    """One of the two things compared. It has no meter if its outcome rules out measuring."""

    outcome: Outcome
    job: Job
    meter: Meter | None = None

    def measurement(self, metric: Metric, found: Estimate, samples: int) -> Measurement:
        assert self.meter
        return Measurement(
            **vars(found),
            metric=metric,
            toolchain=self.outcome.toolchain,
            samples=samples,
            method=self.meter.method,
            commands=tuple(self.job.commands),
            requirements=tuple(self.job.requirements),
            read_with=self.meter.read_with,
        )


def measure(program: Program, setup: Setup, check_values: CheckValues) -> Outcome:
    """The outcome of the plain check, with its `measurement`, and `regressed` if it is worse."""
    options, metric = setup.options, setup.options.metric
    assert metric
    baseline = _baseline_of(program, setup)
    subject = _prepared(program, setup, check_values)
    outcome = subject.outcome
    if outcome.reason == Reason.NO_REFERENCE and baseline and not program.reference:
        outcome = _held_against(baseline[1], program, setup, check_values) or outcome
        subject = replace(subject, outcome=outcome)
    if not subject.meter or outcome.verdict.failed:
        return outcome
    try:
        if baseline:
            outcome = _compared(subject, _prepared(*baseline, check_values), setup)
        else:
            found, samples = sample_alone(subject.meter, options.timeout)
            outcome = _saying(outcome, subject.measurement(metric, found, samples))
    except Failure as failure:
        outcome = _not_measured(outcome, metric, failure)
    notes = [*outcome.notes, *subject.job.notes]
    return replace(outcome, commands=tuple(subject.job.commands), notes=tuple(dict.fromkeys(notes)))


def _baseline_of(program: Program, setup: Setup) -> tuple[Program, Setup] | None:
    if setup.baseline or not setup.options.good:
        return setup.baseline
    good = select_one(setup.options.good)
    if good.compiler != setup.toolchain.compiler:
        raise KitError(
            f"{good} cannot be the baseline of {setup.toolchain}, since each compiler is measured "
            f"with its own tool. Give a {setup.toolchain.compiler} build as --good."
        )
    return program, setup.on(good)


def _prepare(
    program: Program, setup: Setup, build: Build, job: Job, check_values: CheckValues
) -> _Side:
    metric = setup.options.metric
    assert metric
    outcome, module = check_values(program, setup.without_metric(), build, job)
    if outcome.verdict.failed or outcome.verdict == Verdict.UNTESTED:
        return _Side(outcome, job)
    try:
        if not isinstance(module, Measurable):
            raise Unsupported(f"{setup.toolchain.compiler} gave no module that the kit can measure")
        make_meter = getattr(module, metric.meter)
        if not metric.needs_a_run:
            return _Side(outcome, job, make_meter())
        if outcome.emulated:
            raise CannotRun("the GPU was emulated, which says nothing of a real one")
        if not outcome.outputs:
            raise CannotRun(outcome.message or "the program returns nothing")
        interface = prepare_call(program, build, job).interface
        return _Side(outcome, job, make_meter(interface, outcome.inputs))
    except Failure as failure:
        return _Side(_not_measured(outcome, metric, failure), job)


def _prepared(program: Program, setup: Setup, check_values: CheckValues) -> _Side:
    """A search measures the same module many times, so the module is kept. No figure is."""
    try:
        build = open_for(program, setup)
        key = key_for(f"module for {setup.options.metric}", program, setup.without_metric(), build)
    except Untested as failure:
        raise Untested(f"{setup.toolchain} is not to be had: {failure}") from failure

    def prepare() -> _Side:
        copy = replace(program)  # or the module would keep `program` alive
        return _prepare(copy, setup, build, Job(setup.options), check_values)

    return remembered(program, key, prepare) if key else prepare()


def _held_against(
    baseline: Setup, program: Program, setup: Setup, check_values: CheckValues
) -> Outcome | None:
    """Judge a program that has no reference of its own against the baseline's values."""
    trusting = replace(program, reference=str(baseline.toolchain))
    with Job(setup.options) as job:
        outcome, _ = check_values(trusting, setup.without_metric(), open_for(program, setup), job)
    return outcome if outcome.verdict in (Verdict.OK, Verdict.WRONG) else None


def _compared(subject: _Side, baseline: _Side, setup: Setup) -> Outcome:
    options, metric = setup.options, setup.options.metric
    assert metric and subject.meter
    if not baseline.meter:
        raise Untested(f"the baseline gives no figure to compare with ({baseline.outcome!r})")
    seconds = min(options.timeout, PROBE_SECONDS) if setup.baseline else options.timeout
    result = compare(subject.meter, baseline.meter, options.factor, seconds)
    measurement = replace(
        subject.measurement(metric, result.subject, result.samples),
        baseline=baseline.measurement(metric, result.baseline, result.samples),
        ratio=result.ratio,
    )
    if result.is_worse is Answer.NO:
        return _saying(subject.outcome, measurement)
    outcome = replace(subject.outcome, measurement=measurement, message=repr(measurement))
    if subject.outcome.verdict != Verdict.OK:
        unchecked = f"the values were not confirmed: {subject.outcome.message}"
        outcome = replace(outcome, notes=(*outcome.notes, unchecked))
    if result.is_worse is Answer.YES:
        return replace(outcome, verdict=Verdict.REGRESSED, signature=str(metric), reason=None)
    message = (
        f"{measurement!r}; after {result.samples} pairs of samples it is still not clear whether "
        f"that is worse by {options.factor:.3g}. Try a quieter machine, or another --factor"
    )
    return replace(outcome, verdict=Verdict.UNTESTED, reason=Reason.UNDECIDED, message=message)


def _saying(outcome: Outcome, measurement: Measurement) -> Outcome:
    message = repr(measurement)
    if outcome.message:
        about = "" if outcome.verdict == Verdict.OK else "the values were not confirmed: "
        message += f"; {about}{outcome.message}"
    return replace(outcome, measurement=measurement, message=message)


def _not_measured(outcome: Outcome, metric: Metric, why: Failure) -> Outcome:
    reason = why.reason or Reason.UNAVAILABLE
    message = f"the {metric.in_words} was not measured: {why}"
    return replace(outcome, verdict=Verdict.UNTESTED, reason=reason, message=message)
