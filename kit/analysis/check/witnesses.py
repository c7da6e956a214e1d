"""Other implementations that can say what a program returns: an interpreter, and other builds."""

from collections.abc import Iterator
from dataclasses import replace

from kit.analysis.check.compile import Executable
from kit.analysis.check.interpret import interpret
from kit.analysis.check.memo import remembered
from kit.analysis.check.preparing import Call
from kit.analysis.check.reference_setup import reference_limits
from kit.compilers.registry import (
    compiler_of,
    compilers_taking,
    configure,
    release_of,
    select,
    usual_build,
)
from kit.core.errors import Failure, KitError, Verdict
from kit.core.judging.reference import NoReference, Reference
from kit.core.options import Options
from kit.core.program import Program
from kit.core.setup import Setup
from kit.core.toolchain import Toolchain

INTERPRETER = "the kit's interpreter"
INTERPRETER_SECONDS = 20.0  # past that, another build is the quicker reference


def by_interpreter(program: Program, call: Call, setup: Setup) -> Reference | NoReference:
    """Evaluate a program that is its compiler's IR, without any pass of that compiler."""
    plain = replace(setup, options=Options(backend=setup.backend, timeout=INTERPRETER_SECONDS))

    def evaluate() -> Reference | NoReference:
        try:
            return Reference(interpret(program, plain, call), INTERPRETER)
        except Failure as failure:
            is_undefined = failure.verdict == Verdict.RUNTIME_ERROR
            return NoReference(failure.message, undefined=is_undefined)
        except KitError as error:
            return NoReference(str(error))

    return remembered(program, (INTERPRETER, setup.toolchain, call.input_set), evaluate)


def stand_in_reference(program: Program, call: Call, setup: Setup) -> Reference | None:
    """Return the result of the same compiler on another backend, or of another release."""
    if compiler_of(setup.toolchain).backend_named_by(program):
        return None  # every build would go on to the backend that the IR names
    backends = (each for each in _other_options(setup) if each.backend != setup.backend)
    setups = (*backends, *(_newest_release(setup) or _previous_release(setup)))
    return next(filter(None, (_by_build(program, call, each, setup) for each in setups)), None)


def by_other_builds(program: Program, call: Call, setup: Setup) -> Iterator[Reference]:
    """Yield the result of each other build that has one. Those that need no download are first."""
    others = []
    if evaluator := program.handler.reference_name(program.source):
        taken = (setup.toolchain.compiler, evaluator)
        others = [each for each in compilers_taking(program.format) if each.name not in taken]
    setups = (
        *_other_options(setup),
        *(_plain(usual_build(each), setup) for each in others if each.comes_with_the_kit),
        *_newest_release(setup),
        *(_plain(usual_build(each), setup) for each in others if not each.comes_with_the_kit),
        *_previous_release(setup),
    )
    for each in setups:
        if found := _by_build(program, call, each, setup):
            yield found


def _by_build(program: Program, call: Call, other: Setup, tested: Setup) -> Reference | None:
    def compiled() -> Executable | None:
        try:
            # A copy, or this would keep `program` alive.
            return Executable(replace(program, interface=call.interface), other)
        except (Failure, KitError):
            return None

    def run() -> Reference | None:
        if not (executable := remembered(program, ("witness", other), compiled)):
            return None
        try:
            outputs = executable.outputs_for(call.inputs)
        except (Failure, KitError):
            return None
        return Reference(outputs, "", precision=executable.precision)

    if not (found := remembered(program, ("witness", other, call.input_set), run)):
        return None
    is_independent = other.toolchain.compiler != tested.toolchain.compiler
    return replace(found, origin=str(other), is_independent=is_independent)


def _other_options(setup: Setup) -> Iterator[Setup]:
    limits = reference_limits(setup.options).as_keywords()
    for changes, difference in compiler_of(setup.toolchain).safer_options(setup.options):
        options = Options.of({**limits, **changes})
        yield Setup(setup.toolchain, options, difference=difference)


def _newest_release(setup: Setup) -> list[Setup]:
    newest = usual_build(compiler_of(setup.toolchain))
    is_tested = release_of(newest) == release_of(setup.toolchain)
    return [] if is_tested else [_plain(newest, setup)]


def _previous_release(setup: Setup) -> list[Setup]:
    tested = release_of(setup.toolchain) or setup.toolchain
    older = [each for each in select(tested.compiler) if each.order < tested.order]
    return [_plain(each, setup) for each in older[-1:]]


def _plain(toolchain: Toolchain, setup: Setup) -> Setup:
    return configure(toolchain, None, reference_limits(setup.options).as_keywords())
