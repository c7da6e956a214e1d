"""Write a pytest file that needs only onnxruntime and numpy. It runs as a plain script too."""

import base64
import textwrap
from collections.abc import Mapping
from typing import Any

from kit.compilers.onnxruntime import scripts
from kit.compilers.onnxruntime.flags import Settings
from kit.compilers.python_scripts import as_comment
from kit.compilers.python_tests import LINE_LENGTH, MOST_VALUES, assigned, output_checks
from kit.core.outcome import Outcome
from kit.core.program import Program
from kit.core.values.arrays import is_numpy_native

MOST_MODEL_BYTES = 64 * 1024


def write_test(
    program: Program, failure: Outcome, settings: Settings, spelled: Mapping[str, Any]
) -> str | None:
    """Return a pytest of the failure.

    None if the model or its values cannot be written out. `spelled` is from the worker.
    """
    arrays = (*failure.inputs, *failure.expected)
    if len(program.source) > MOST_MODEL_BYTES or sum(each.size for each in arrays) > MOST_VALUES:
        return None
    if not all(is_numpy_native(each.dtype) for each in arrays):
        return None
    imports, *configuring = scripts.configuring(settings, spelled)
    body = [*configuring, f"session = {scripts.session(settings, 'MODEL')}"]
    if failure.expected or failure.failed_at_run_time:
        names = [f"input_{index}" for index in range(len(failure.inputs))]
        body += [
            *map(assigned, names, failure.inputs),
            f"feed = dict(zip((x.name for x in session.get_inputs()), [{', '.join(names)}]))",
            "result = session.run(None, feed)",
            *output_checks(failure, "result[{index}]"),
        ]
    encoded = textwrap.wrap(base64.b64encode(program.source).decode(), LINE_LENGTH)
    lines = [
        *("import base64", "", imports, ""),
        *as_comment(program.text),
        *("MODEL = base64.b64decode(", *(f'    "{line}"' for line in encoded), ")", "", ""),
        "def test_regression():",
        textwrap.indent("\n".join(body), "    "),
        *("", "", 'if __name__ == "__main__":', "    test_regression()", ""),
    ]
    return "\n".join(lines)
