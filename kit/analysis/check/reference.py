"""Work out a program's inputs and the outputs that it should give."""

import json
from dataclasses import dataclass, replace

from kit.analysis.check.memo import remembered
from kit.compilers.protocol import Compiler
from kit.compilers.registry import open_compiler, select_one
from kit.core.errors import Failure, KitError, Untested
from kit.core.judging.compare import Reference, Tolerance, compare
from kit.core.judging.rounding import measure_slack
from kit.core.options import Config
from kit.core.program import RECORDED, Program
from kit.core.toolchain import Toolchain
from kit.core.values.arrays import Arrays, DType, pack, unpack
from kit.core.values.generate import generate_inputs
from kit.core.values.interface import Signature, choose_function
from kit.execution.job import Job, own_module

REFERENCE_SECONDS = 120
SMALL_MODEL_BYTES = 1024**2


@dataclass(frozen=True)
class Call:
    signature: Signature
    inputs: Arrays
    expected: Arrays | None = None  # only if they were given


@dataclass(frozen=True)
class Expectation:
    reference: Reference | None
    why_none: str = ""
    precision: DType | None = None  # set if the reference itself was computed in a narrower type


def signature_for(program: Program, compiler: Compiler, job: Job) -> Signature:
    def read() -> Signature:
        if program.format != "onnx":
            return compiler.signature(program, job)
        from kit.formats.onnx.source import signature_of

        declared = signature_of(program.source)
        return choose_function({declared.function: declared}, program.function)

    return program._signature or remembered(program, "signature", read)


def call_for(program: Program, compiler: Compiler, job: Job) -> Call:
    signature = signature_for(program, compiler, job)
    expected = None if program.expected is None else signature.fit_expected(program.expected)
    if program.inputs is not None:
        return Call(signature, signature.fit_inputs(program.inputs), expected)
    if expected is not None and signature.inputs:
        raise KitError("Expected values were given without their inputs. Give the inputs too.")
    return Call(signature, generate_inputs(signature, program.seed), expected)


def expectation_for(program: Program, call: Call, config: Config) -> Expectation:
    if call.expected is not None:
        return Expectation(
            Reference(call.expected, program._origin, program._slack, stated=program._stated)
        )
    if program.reference:
        return remembered(program, "reference", lambda: _from_toolchain(program, call, config))
    if program.format == "onnx":
        # onnx.reference is slow, so for a large model it is asked only about a mismatch.
        return _onnx_expectation(program, call, config, len(program.source) < SMALL_MODEL_BYTES)
    return Expectation(
        None, "there is nothing to compare with; give expected values or a reference"
    )


def inputs_of(program: Program, toolchain: Toolchain, config: Config) -> Arrays | None:
    """The given or generated inputs, if there can be any."""
    try:
        with Job(config) as job:
            return call_for(program, open_compiler(toolchain), job).inputs
    except Failure:
        return None


def pinned(program: Program, toolchain: Toolchain, config: Config) -> Program:
    """With its signature and values written in, so that they outlast a change of its source."""
    with Job(config) as job:
        call = call_for(program, open_compiler(toolchain), job)
    fixed = replace(program, inputs=call.inputs, reference=None, _signature=call.signature)
    if not (reference := expectation_for(program, call, config).reference):
        return fixed
    slack = reference.slack or second_look(program, call, config, reference).slack
    return replace(fixed, expected=reference.outputs, _slack=slack, _origin=RECORDED)


def second_look(program: Program, call: Call, config: Config, first: Reference) -> Reference:
    """Before calling a result wrong: what rounding explains, and whether the reference is sure."""
    if program.format != "onnx" or program.reference or program._origin == RECORDED:
        return first
    try:
        other = _onnx_expectation(program, call, config, True)
    except (KitError, Failure):
        return first
    if not other.reference:
        return first
    shapes = ([array.shape for array in side.outputs] for side in (first, other.reference))
    slack = first.slack or (other.reference.slack if next(shapes) == next(shapes) else None)
    notes = other.reference.notes
    if program.expected is not None:
        tolerance = Tolerance(config.rtol, config.atol, program._inner_precision)
        if doubt := compare(first.outputs, other.reference, tolerance):
            who = f"{first.origin} and {other.reference.origin}"
            notes += (f"the reference is doubtful: {who} disagree ({doubt.message})",)
    return replace(first, slack=slack, notes=notes)


def _patient(config: Config) -> Config:
    """A short timeout is meant for the compiler under test, not for the reference."""
    return Config(timeout=max(config.timeout, REFERENCE_SECONDS))


def _from_toolchain(program: Program, call: Call, config: Config) -> Expectation:
    name = str(program.reference)
    with Job(_patient(config)) as job:
        try:
            module = open_compiler(select_one(name)).compile(program, job)
            outputs = module.run(call.signature, call.inputs)
        except Untested as failure:
            raise Untested(f"the reference {name} is not to be had: {failure}") from failure
        except Failure as failure:
            return Expectation(None, f"the reference {name} gave no result: {failure}")
        slack = measure_slack(lambda x: module.run(call.signature, x), call.inputs, outputs)
        return Expectation(Reference(outputs, name, slack), precision=module.precision)


def _onnx_expectation(
    program: Program, call: Call, config: Config, second_opinion: bool
) -> Expectation:
    key = ("onnx", second_opinion)
    return remembered(program, key, lambda: evaluate_onnx(program, call, config, second_opinion))


def evaluate_onnx(
    program: Program, call: Call, config: Config, second_opinion: bool
) -> Expectation:
    with Job(_patient(config)) as job:
        (job.folder / "model.onnx").write_bytes(program.source)
        (job.folder / "inputs.npz").write_bytes(pack({"inputs": call.inputs}))
        command = [*own_module("kit.formats.onnx.evaluate"), job.folder]
        try:
            finished = job.execute(
                "the reference",
                [*command, *["--second-opinion"][:second_opinion]],
                environment={"OPENBLAS_NUM_THREADS": "1"},
            )
        except Failure as failure:
            raise Untested(failure.message) from failure
        if not finished.ok:
            return Expectation(None, f"onnxruntime ended with status {finished.status}")
        report = json.loads((job.folder / "report.json").read_text())
        if report.get("refused_inputs"):
            which = "the generated" if program.inputs is None else "these"
            raise KitError(
                f"The model does not run on {which} inputs ({report['problem']}). "
                "Give inputs that suit it, with --input."
            )
        if "problem" in report:
            return Expectation(None, f"there is no reference ({report['problem']})")
        arrays = unpack((job.folder / "reference.npz").read_bytes())
    doubt = report.get("doubt")
    notes = (f"the reference is doubtful: onnx.reference and onnxruntime disagree ({doubt})",)
    return Expectation(
        Reference(arrays["outputs"], report["origin"], arrays["slack"], notes if doubt else ())
    )
