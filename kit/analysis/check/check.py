"""The one question: what does this build do with this program?"""

import os
import time
from dataclasses import replace
from typing import Any, Unpack

from kit.analysis.check.compile import build, open_for
from kit.analysis.check.reference import Call, call_for, expectation_for, second_look
from kit.compilers.protocol import Compiler, Runnable
from kit.compilers.registry import (
    DEFAULT_BACKEND,
    DEFAULT_TOOLCHAIN,
    configure,
    open_compiler,
    select_one,
)
from kit.core.errors import CannotRun, Failure, Unrecognised, Untested, Verdict
from kit.core.judging.compare import Reference, Tolerance, compare, narrowest, wrong_elements
from kit.core.options import Config, Options
from kit.core.outcome import ARRAY_FIELDS, Outcome
from kit.core.program import Program
from kit.core.progress import progress
from kit.core.toolchain import Toolchain
from kit.core.values.arrays import Arrays, describe
from kit.execution import cache as store
from kit.execution.job import Job
from kit.ir.diff import Diff


def check(
    program: Program,
    on: str = DEFAULT_TOOLCHAIN,
    backend: str = DEFAULT_BACKEND,
    *,
    cache: bool = True,
    **options: Unpack[Options],
) -> Outcome:
    """Compile and run the program, and judge the result against its reference."""
    toolchain = select_one(on)
    config = configure(toolchain, backend, options)
    with progress(f"Checking {toolchain}"):
        return measure(program, toolchain, config, cache)


def measure(program: Program, toolchain: Toolchain, config: Config, cache: bool = True) -> Outcome:
    try:
        compiler = open_for(program, toolchain, config)
        key = cache_key("outcome", program, toolchain, compiler, config)
    except Untested as failure:
        return Outcome(str(toolchain), config.backend, Verdict.UNTESTED, **_fields(failure))
    if cache and key and (entry := store.load(key)):
        return _restored(*entry)
    started = time.monotonic()
    with Job(config) as job:
        attempt = _Attempt(program, job, Outcome(str(toolchain), config.backend, Verdict.OK))
        lasting = True
        try:
            attempt.run(toolchain, compiler)
        except Failure as failure:
            attempt.update(verdict=failure.verdict, **_fields(failure))
            # These depend on the moment or the machine, not on the compiler.
            lasting = not isinstance(failure, Untested | CannotRun)
            lasting &= failure.verdict != Verdict.TIMEOUT
        except OSError as error:
            attempt.update(verdict=Verdict.UNTESTED, message=f"scratch files failed: {error}")
            lasting = False
        notes = (*program._notes, *job.notes, *_suggestions(program, attempt.outcome))
        attempt.update(notes=notes, commands=tuple(job.commands), log=job.log)
    outcome = replace(attempt.outcome, seconds=round(time.monotonic() - started, 3))
    if cache and key and lasting:
        record = {name: v for name, v in vars(outcome).items() if name not in ARRAY_FIELDS}
        store.save(key, record, {name: getattr(outcome, name) for name in ARRAY_FIELDS})
    return outcome


def cache_key(
    kind: str, program: Program, toolchain: Toolchain, compiler: Compiler, config: Config
) -> str | None:
    """None if the flags are there for their side effects, which a cached result would lack."""
    if any("dump" in flag.partition("=")[0] for flag in config.flags):
        return None
    others = (open_compiler(select_one(n)) for n in (program.reference, config.finisher) if n)
    identities = [build.identity(config) for build in (compiler, *others)]
    # A flag may name a file, such as a tuning spec, that is edited between checks.
    files = [(os.path.abspath(f), os.stat(f).st_mtime_ns) for f in config.named_files()]
    return store.key_for(kind, program._digest, str(toolchain), identities, config, files)


def _suggestions(program: Program, outcome: Outcome) -> list[str]:
    if outcome.verdict == Verdict.RUNTIME_ERROR and program.inputs is None and not outcome.expected:
        return ["the inputs were generated, and may not suit the program; --input gives others"]
    if program.format != "onnx" or outcome.verdict != Verdict.COMPILE_ERROR:
        return []
    from kit.formats.onnx.adapt import suggestions

    return suggestions(program.source)


def _fields(failure: Failure) -> dict[str, Any]:
    return {
        "message": failure.message,
        "signature": failure.signature,
        "_unrecognised": isinstance(failure, Unrecognised),
    }


def _restored(record: dict[str, Any], arrays: dict[str, Arrays]) -> Outcome:
    record.update(arrays, verdict=Verdict(record["verdict"]), cached=True)
    record.update(notes=tuple(record["notes"]), commands=tuple(record["commands"]))
    return Outcome(**record)


class _Attempt:
    """Fills in an outcome step by step, so that a failure keeps what was learnt before it."""

    def __init__(self, program: Program, job: Job, outcome: Outcome) -> None:
        self.program, self.job, self.outcome = program, job, outcome

    def update(self, **fields: Any) -> None:
        self.outcome = replace(self.outcome, **fields)

    def run(self, toolchain: Toolchain, compiler: Compiler) -> None:
        if self.job.config.mode == "round-trip":
            if changed := compiler.round_trip(self.program, self.job):
                self.job.log += str(Diff(*changed, ("printed", "parsed"), self.program._language))
                raise Failure(Verdict.WRONG, "printing and parsing changed the IR", "structure")
            return
        # Inputs that do not fit are reported before any compiling. A program whose signature
        # cannot be read is compiled all the same, since that gives the better diagnostic.
        call: Call | Failure
        try:
            call = call_for(self.program, compiler, self.job)
        except Failure as failure:
            call = failure
        else:
            self.update(inputs=call.inputs, expected=call.expected or ())
        module = build(self.program, toolchain, compiler, self.job)
        if isinstance(call, Failure):
            raise call
        try:
            self._run_repeatedly(module, call)
        finally:
            self.update(emulated=module.emulated)

    def _run_repeatedly(self, module: Runnable, call: Call) -> None:
        config = self.job.config
        expectation = expectation_for(self.program, call, config)
        reference = expectation.reference
        if reference:
            self.update(reference=reference.origin, expected=reference.outputs)
            for note in reference.notes:
                self.job.note(note)
        for run in range(1, config.repeat + 1):
            self.update(runs=run)
            outputs = module.run(call.signature, call.inputs)
            self.update(outputs=outputs)
            if not reference:
                return self.update(verdict=Verdict.COMPILED, message=expectation.why_none)
            precision = narrowest(module.precision, expectation.precision)
            self._judge(call, outputs, reference, Tolerance(config.rtol, config.atol, precision))

    def _judge(
        self, call: Call, outputs: Arrays, reference: Reference, tolerance: Tolerance
    ) -> None:
        if not compare(outputs, reference, tolerance):
            return
        reference = self._allowing_for_chance(call, outputs, reference)
        if not compare(outputs, reference, tolerance):
            return
        reference = second_look(self.program, call, self.job.config, reference)
        for note in reference.notes:
            self.job.note(note)
        if not compare(outputs, reference, tolerance):
            return
        passed_through = (array.dtype for array in call.inputs)
        precision = narrowest(tolerance.precision, self.program._inner_precision, *passed_through)
        tolerance = replace(tolerance, precision=precision)
        if not (mismatch := compare(outputs, reference, tolerance)):
            self.job.note(f"compared at the precision of {precision}, which the program uses")
            return
        self.update(mismatches=wrong_elements(outputs, reference, tolerance))
        run = f" (on run {self.outcome.runs})" if self.outcome.runs > 1 else ""
        raise Failure(Verdict.WRONG, mismatch.message + run, mismatch.kind)

    def _allowing_for_chance(self, call: Call, outputs: Arrays, reference: Reference) -> Reference:
        """Of an output that depends on chance, only the shape and the type can be held to."""
        if self.program.format != "onnx" or len(outputs) != len(reference.outputs):
            return reference
        from kit.formats.onnx.randomness import random_outputs

        expected = list(reference.outputs)
        for index, operator in random_outputs(self.program.source, call.inputs).items():
            if index < len(outputs) and describe(outputs[index]) == describe(expected[index]):
                expected[index] = outputs[index]
                why = f"{operator} gives random values, so those of output {index} say nothing"
                self.update(verdict=Verdict.COMPILED, message=why)
        return replace(reference, outputs=tuple(expected))
