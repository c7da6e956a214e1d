"""Write a regression test that needs only jax and numpy."""

from kit.compilers import python_tests
from kit.compilers.capabilities import RegressionTest
from kit.compilers.python_scripts import block_literal, literal
from kit.compilers.xla import scripts
from kit.core.outcome import Outcome

MOST_PROGRAM_CHARACTERS = 64 * 1024


def write_test(
    text: str, failure: Outcome, compilation: scripts.Compilation
) -> RegressionTest | None:
    """Return a pytest of the failure, or None if the StableHLO `text` or its values are too big."""
    if len(text) > MOST_PROGRAM_CHARACTERS or python_tests.has_too_many_values(failure):
        return None
    running = scripts.running(python_tests.input_names(failure))
    body = [*compilation.lines("PROGRAM"), *python_tests.checked_run(failure, [running])]
    constants = [f"PROGRAM = {block_literal(text.strip())}"]
    if compilation.flags:
        constants.append(f'os.environ["XLA_FLAGS"] = {literal(compilation.flags)}')
    return python_tests.pytest_file(scripts.STOCK, body, constants)
