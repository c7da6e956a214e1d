"""Write a regression test that needs only onnxruntime and numpy."""

import base64
import textwrap
from collections.abc import Mapping
from typing import Any

from kit.compilers import python_tests
from kit.compilers.capabilities import RegressionTest
from kit.compilers.onnxruntime import scripts
from kit.compilers.onnxruntime.flags import Settings
from kit.compilers.python_scripts import as_comment
from kit.core.outcome import Outcome
from kit.core.program import Program
from kit.core.values.arrays import is_numpy_native

MOST_MODEL_BYTES = 64 * 1024


def write_test(
    program: Program, failure: Outcome, settings: Settings, spelled: Mapping[str, Any]
) -> RegressionTest | None:
    """Return a pytest of the failure, or None if the model or its values cannot be written out."""
    if len(program.source) > MOST_MODEL_BYTES or python_tests.has_too_many_values(failure):
        return None
    if not all(is_numpy_native(each.dtype) for each in (*failure.inputs, *failure.expected)):
        return None
    feeding, run = scripts.running(python_tests.input_names(failure), raw={})
    body = [
        f"session = {scripts.session(settings, spelled, 'MODEL')}",
        *python_tests.checked_run(failure, [feeding, f"outputs = {run}"]),
    ]
    encoded = textwrap.wrap(base64.b64encode(program.source).decode(), python_tests.LINE_LENGTH)
    model = ["MODEL = base64.b64decode(", *(f'    "{line}"' for line in encoded), ")"]
    return python_tests.pytest_file(scripts.STOCK, body, [*as_comment(program.text), *model])
