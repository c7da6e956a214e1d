"""Run a program in its compiler's interpreter, where no compiler can be trusted with it."""

from kit.analysis.check.preparing import Call, call_on
from kit.compilers.capabilities import Evaluating, require
from kit.compilers.registry import open_build
from kit.core.program import Program
from kit.core.setup import Setup
from kit.core.values.arrays import Arrays
from kit.execution.job import Job
from kit.ir.trace import Edit, Trace, compress


def interpret(program: Program, setup: Setup, call: Call | None = None) -> Arrays:
    """Evaluate a program that is its compiler's IR, or raise `Failure` if there is no result."""
    build = require(open_build(setup.toolchain), Evaluating, setup.toolchain)
    call = call or call_on(program, setup)
    edits = [Edit("input", compress(program.text))]
    trace = Trace(str(setup.toolchain), setup.backend, edits, program.handler.language)
    with Job(setup.options) as job:
        return build.evaluate(program, trace[0], call.interface, call.inputs, job)
