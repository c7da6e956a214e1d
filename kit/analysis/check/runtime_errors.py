"""Tell an error that the inputs caused at run time from one that is the compiler's."""

from kit.analysis.check.preparing import Call
from kit.analysis.check.reference import evaluated_reference, judging_format
from kit.analysis.check.witnesses import by_interpreter
from kit.core.errors import Failure, Verdict
from kit.core.judging.reference import NoReference, Reference
from kit.core.program import Program
from kit.core.setup import Setup
from kit.core.values.arrays import is_inexact


def why_inputs_may_be_at_fault(
    program: Program, call: Call, setup: Setup, failure: Failure
) -> str | None:
    """Return why a correct compiler might fail on these inputs too, if it might."""
    if failure.verdict == Verdict.RUNTIME_ERROR:
        handler = judging_format(program, setup)
        if what := handler.undefined_behaviour(program.source, call.inputs, setup.options.limits):
            return f"these inputs lead to undefined behaviour, in that {what}"
    if not call.input_set or not call.inputs:
        return None
    if call.input_set.has_degenerate_sizes:
        return "the program may not be meant for inputs of this size"
    if failure.verdict in (Verdict.COMPILE_ERROR, Verdict.CRASH):
        return None
    if reference := evaluated_reference(program, call, setup):
        return _why_unsuited_though_evaluated(program, call, reference)
    if not program.handler.reference_name(program.source):
        found = by_interpreter(program, call, setup)
        if isinstance(found, NoReference) and found.undefined:
            return f"these inputs lead to undefined behaviour, in that {found.why}"
    if failure.signature == "SIGFPE":
        return "these inputs may well make it divide an integer by zero"
    if _may_be_unsuited(call, program):
        return "nothing shows that the program is meant to run on the generated inputs"
    return None


def _why_unsuited_though_evaluated(
    program: Program, call: Call, reference: Reference
) -> str | None:
    if why := call.interface.why_not_declared(reference.outputs):
        return f"the generated inputs do not suit the program ({why})"
    # Only the format's first evaluator checks a shape, an axis or a scale as a runtime does.
    settings = [each.name for each in call.interface.inputs if not each.is_data]
    if settings and reference.origin != program.handler.default_reference:
        return f"the value that was generated for {' or '.join(settings)} may not be valid"
    return None


def _may_be_unsuited(call: Call, program: Program) -> bool:
    """Whether generated inputs might be invalid for the program.

    Floats of a fixed shape cannot be a bad index or size, unless the program tests them.
    """
    has_integers = not all(is_inexact(each.dtype) for each in call.inputs)
    sizes = (size for each in call.interface.inputs for size in each.shape or ())
    is_dynamic = any(isinstance(size, str) for size in sizes)
    tests_them = any(word in op for op in program.op_names for word in ("assert", "fpto", "while"))
    return has_integers or is_dynamic or tests_them
