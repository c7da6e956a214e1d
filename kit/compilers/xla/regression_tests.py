"""Write a pytest file that needs only jax and numpy. It runs as a plain script too."""

import textwrap

from kit.compilers.python_scripts import block_literal
from kit.compilers.python_tests import MOST_VALUES, assigned, output_checks
from kit.compilers.xla.scripts import COMPILE, Script
from kit.core.outcome import Outcome

MOST_PROGRAM_CHARACTERS = 64 * 1024


def write_test(text: str, failure: Outcome, script: Script) -> str | None:
    """Return a pytest of the failure.

    `text` is the StableHLO that XLA is given. None if it or its values are too large.
    """
    arrays = (*failure.inputs, *failure.expected)
    if len(text) > MOST_PROGRAM_CHARACTERS or sum(each.size for each in arrays) > MOST_VALUES:
        return None
    body = ["source = PROGRAM", COMPILE]
    if failure.expected or failure.failed_at_run_time:
        names = [f"input_{index}" for index in range(len(failure.inputs))]
        body += [
            *map(assigned, names, failure.inputs),
            *script.execute_lines(names),
            "results = [np.asarray(output) for [output] in outputs]",
            *output_checks(failure, "results[{index}]"),
        ]
    flags = ["import os", "", f'os.environ["XLA_FLAGS"] = {script.flags!r}'] if script.flags else []
    lines = [
        *flags,
        "import ml_dtypes",
        "import numpy as np",
        *script.client_lines(),
        *("", f"PROGRAM = {block_literal(text.strip())}", "", ""),
        "def test_regression():",
        textwrap.indent("\n".join(body), "    "),
        *("", "", 'if __name__ == "__main__":', "    test_regression()", ""),
    ]
    return "\n".join(lines)
