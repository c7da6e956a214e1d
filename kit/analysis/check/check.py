"""The one question: what does this build do with this program?

A program flows one way: prepare its values, compile, run, compare.
"""

import time
from dataclasses import replace
from typing import Any

from kit.analysis.check import caching
from kit.analysis.check.compile import Compiled, compile_program, note_unused_options
from kit.analysis.check.judging import RunJudge
from kit.analysis.check.preparing import Call, prepare_call
from kit.analysis.check.reference import reference_for
from kit.compilers.capabilities import RoundTripping, require
from kit.compilers.protocol import Build
from kit.compilers.registry import DEFAULT_TOOLCHAIN, configure, open_for, select_one
from kit.core.errors import Failure, Reason, Undecided, Untested, Verdict
from kit.core.judging.reference import NoReference
from kit.core.outcome import Outcome
from kit.core.program import Program
from kit.core.progress import progress
from kit.core.setup import Setup
from kit.core.values.arrays import Arrays
from kit.execution.job import Job
from kit.ir.diff import Diff


def check(
    program: Program,
    on: str = DEFAULT_TOOLCHAIN,
    backend: str | None = None,
    *,
    cache: bool = True,
    **options: Any,
) -> Outcome:
    """Compile and run the program, and judge the result against its reference.

    `options` are those of docs/checking.md, such as `opt_level`, `flags` and `command`.
    """
    setup = configure(select_one(on), backend, options, cache)
    with progress(f"Checking {setup.toolchain}"):
        return run_check(program, setup)


def run_check(program: Program, setup: Setup) -> Outcome:
    """Raises `KitError` only for a mistake in the request. Any failure becomes the outcome."""
    try:
        build = open_for(program, setup)
        key = caching.key_for("outcome", program, setup, build)
    except Untested as failure:
        return replace(blank_outcome(setup), **_fields_of(failure))
    if key and (stored := caching.load_outcome(key)):
        return stored

    started = time.monotonic()
    with Job(setup.options) as job:
        steps = _Check(program, setup, build, job)
        try:
            steps.run()
        except Failure as failure:
            steps.record(**_fields_of(failure))
        except OSError as error:
            steps.record(**_fields_of(Untested(f"scratch files failed: {error}")))
        outcome = replace(
            steps.outcome,
            notes=(*program.notes, *setup.notes, *job.notes, *_advice(program, steps.outcome)),
            commands=tuple(job.commands),
            requirements=tuple(job.requirements),
            attachments=job.attachments,
            log=job.log,
            seconds=round(time.monotonic() - started, 3),
        )
    if key:
        caching.save_outcome(key, outcome)
    return outcome


def blank_outcome(setup: Setup, verdict: Verdict = Verdict.OK, message: str = "") -> Outcome:
    """An outcome that says only what was asked."""
    options = setup.options.changed(backend=None).as_keywords()
    reason = Reason.UNAVAILABLE if verdict == Verdict.UNTESTED else None
    return Outcome(
        str(setup.toolchain),
        setup.backend,
        verdict,
        message=message,
        notes=setup.notes,
        reason=reason,
        options=options,
    )


class _Check:
    """Fills in an outcome step by step, so that a failure keeps what was learnt before it."""

    def __init__(self, program: Program, setup: Setup, build: Build, job: Job) -> None:
        self._program, self._setup, self._build, self._job = program, setup, build, job
        self.outcome = blank_outcome(setup)

    def record(self, **fields: Any) -> None:
        self.outcome = replace(self.outcome, **fields)

    def run(self) -> None:
        note_unused_options(self._setup, self._job)
        if self._setup.options.mode == "round-trip":
            return self._round_trip()
        # Inputs that do not fit are reported before any compiling. A program whose interface
        # cannot be read is compiled all the same, since that gives the better diagnostic.
        call: Call | Failure
        try:
            call = prepare_call(self._program, self._build, self._job)
            self.record(inputs=call.inputs, expected=call.expected or ())
        except Failure as failure:
            call = failure
        compiled = compile_program(self._program, self._setup, self._build, self._job)
        if isinstance(call, Failure):
            raise call
        try:
            self._run_and_compare(compiled, call)
        except Failure as failure:
            self._require_compilers_fault(failure, compiled, call)
            raise
        finally:
            self.record(emulated=compiled.module.emulated)

    def _round_trip(self) -> None:
        printer = require(self._build, RoundTripping, self._setup.toolchain)
        if changed := printer.round_trip(self._program, self._job):
            language = self._program.handler.language or "mlir"
            self._job.log += str(Diff(*changed, ("printed", "parsed"), language))
            raise Failure(Verdict.WRONG, "printing and parsing changed the IR", "structure")

    def _run_and_compare(self, compiled: Compiled, call: Call) -> None:
        reference = reference_for(self._program, call, self._setup.options)
        if isinstance(reference, NoReference):
            self._run_once(compiled, call, 1)
            self.record(verdict=Verdict.COMPILED, message=reference.why, reason=Reason.NO_REFERENCE)
            return
        self.record(reference=reference.origin, expected=reference.outputs)
        for note in reference.notes:
            self._job.note(note)
        judge = RunJudge(self._program, call, reference, self._build, compiled.module, self._job)
        for run in range(1, self._setup.options.repeat + 1):
            judgement = judge.judge(self._run_once(compiled, call, run))
            if judgement.verdict == Verdict.WRONG:
                self.record(mismatches=judgement.mismatches, bounds=judgement.bounds)
                when = f" (on run {run})" if run > 1 else ""
                raise Failure(Verdict.WRONG, judgement.message + when, judgement.signature)
            if judgement.verdict != Verdict.OK:
                self.record(**_fields_of(Undecided(judgement.message)))

    def _run_once(self, compiled: Compiled, call: Call, run: int) -> Arrays:
        self.record(runs=run)
        outputs = compiled.module.run(call.interface, call.inputs)
        self.record(outputs=outputs)
        return outputs

    def _require_compilers_fault(self, failure: Failure, compiled: Compiled, call: Call) -> None:
        """Raise another failure in place of one that a correct compiler might have had too."""
        program = self._program
        if failure.verdict.failed and compiled.why_unreliable:
            self.record(mismatches=(), bounds=())
            raise Untested(
                f"the result ({failure}) says nothing of the passes, since the finisher cannot "
                f"take their IR: {compiled.why_unreliable}"
            ) from failure
        if failure.verdict != Verdict.RUNTIME_ERROR:
            return
        limits = self._setup.options.limits
        what = program.handler.undefined_behaviour(program.source, call.inputs, limits)
        is_blind_guess = program.inputs is None and call.inputs and program.handler.is_opaque
        if not what and failure.signature == "SIGFPE" and is_blind_guess:
            what = "they may well make it divide an integer by zero"
        if what:
            raise Undecided(
                f"undecided, because these inputs lead to undefined behaviour, in that {what}: "
                f"{failure}"
            ) from failure


def _fields_of(failure: Failure) -> dict[str, Any]:
    return {
        "verdict": failure.verdict,
        "message": failure.message,
        "signature": failure.signature,
        "reason": failure.reason,
    }


def _advice(program: Program, outcome: Outcome) -> list[str]:
    if outcome.verdict == Verdict.COMPILE_ERROR:
        return program.handler.suggestions(program.source)
    unexplained = outcome.verdict == Verdict.RUNTIME_ERROR and not outcome.expected
    is_generated = program.inputs is None and outcome.inputs
    if is_generated and (unexplained or outcome.reason == Reason.UNDECIDED):
        return ["the inputs were generated, and may not suit the program; --input gives others"]
    return []
