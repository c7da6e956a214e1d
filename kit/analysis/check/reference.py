"""Find the outputs that a program should give."""

from dataclasses import replace

from kit.analysis.check.compile import Executable
from kit.analysis.check.memo import remembered
from kit.analysis.check.preparing import Call, call_on
from kit.analysis.check.reference_setup import reference_limits, reference_setup
from kit.compilers.registry import compilers_taking
from kit.core.errors import Failure, KitError, Untested
from kit.core.format import Format
from kit.core.judging.reference import NoReference, Reference
from kit.core.outcome import Outcome
from kit.core.program import Program, Provenance
from kit.core.setup import Setup
from kit.core.toolchain import LOCAL
from kit.core.values.arrays import Arrays

RECORDED = "the values recorded for it"
SMALL_PROGRAM_BYTES = 1024**2


def reference_for(program: Program, call: Call, setup: Setup) -> Reference | NoReference:
    """The given values, else the named toolchain's, else those of the format's own evaluator."""
    if call.expected is not None:
        known = program.provenance
        return Reference(call.expected, known.origin, stated_tolerance=known.stated_tolerance)
    if program.reference:
        trusted = reference_setup(program.reference, setup)
        return remembered(program, trusted, lambda: _from_toolchain(program, call, setup))
    # A second opinion is slow, so for a large program it is asked for only about a mismatch.
    return default_reference(program, call, setup, len(program.source) < SMALL_PROGRAM_BYTES)


def judging_format(program: Program, setup: Setup) -> Format:
    """The program's format, evaluating without the compiler under test: nothing judges itself."""
    return program.handler.independent_of(setup.toolchain.compiler)


def default_reference(
    program: Program, call: Call, setup: Setup, second_opinion: bool
) -> Reference | NoReference:
    limits, handler = reference_limits(setup.options), judging_format(program, setup)
    found = remembered(
        program,
        ("default reference", handler.default_reference, second_opinion, limits),
        lambda: handler.reference(program.source, call.inputs, limits, second_opinion),
    )
    if isinstance(found, NoReference) and found.refused_inputs:
        which = "the generated" if program.inputs is None else "these"
        raise KitError(
            f"The model does not run on {which} inputs ({found.why}). "
            "Give inputs that suit it, with --input."
        )
    return found


def another_compilers_opinion(program: Program, call: Call, setup: Setup) -> Reference | None:
    """For when the compiler under test is itself the evaluator that would have been asked."""
    if judging_format(program, setup) is program.handler:
        return None
    others = (each for each in compilers_taking(program.format) if each.comes_with_the_kit)
    name = next((each.name for each in others if each.name != setup.toolchain.compiler), None)
    if not name:
        return None

    def ask() -> Reference | None:
        try:
            found = _from_toolchain(replace(program, reference=f"{name}@{LOCAL}"), call, setup)
        except (Failure, KitError):
            return None
        return found if isinstance(found, Reference) else None

    return remembered(program, ("opinion", name), ask)


def reference_executable(program: Program, setup: Setup) -> Executable:
    """The program as compiled in the way that it names as its reference."""
    trusted = reference_setup(str(program.reference), setup)

    def compiled() -> Executable:
        return Executable(replace(program), trusted)  # a copy, or this would keep `program` alive

    return remembered(program, ("executable", trusted), compiled)


def with_recorded_values(program: Program, expected: Arrays) -> Program:
    """With expected values that the kit itself worked out, and need not look at again."""
    provenance = Provenance(RECORDED, from_default_reference=True)
    return replace(program, expected=expected, reference=None, provenance=provenance)


def pinned(program: Program, setup: Setup, failure: Outcome) -> Program:
    """With its interface, values and bounds written in, so that they outlast a change of source."""
    call = call_on(program, setup)
    fixed = replace(program, inputs=call.inputs, reference=None, interface=call.interface)
    if not failure.expected:
        return fixed
    bounds = failure.bounds if failure.signature == "values" else None
    provenance = replace(program.provenance, origin=RECORDED, bounds=bounds, compiler=None)
    return replace(fixed, expected=failure.expected, provenance=provenance)


def _from_toolchain(program: Program, call: Call, setup: Setup) -> Reference | NoReference:
    name = str(program.reference)
    try:
        executable = reference_executable(program, setup)
        outputs = executable.outputs_for(call.inputs)
    except Untested as failure:
        raise Untested(f"the reference {name} is not to be had: {failure}") from failure
    except Failure as failure:
        return NoReference(f"the reference {name} gave no result: {failure}")
    # An option that was dropped there could make the two sides the same.
    notes = tuple(f"for the reference, {n}" for n in executable.notes if n not in program.notes)
    return Reference(outputs, name, notes, precision=executable.precision)
