"""Call the tests that a script defines and leaves to a test runner."""

import ast
import inspect
import re
from typing import Any

from .recorder import Recorder

_STARTS_A_TEST = re.compile(r"main|repro|reproduce|test|test_\w+")


def call_tests(recorder: Recorder, defined: dict[str, Any]) -> None:
    with open(recorder.script, "rb") as file:
        tree = ast.parse(file.read())
    used = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
    for node in tree.body:
        if not isinstance(node, ast.FunctionDef) or not _STARTS_A_TEST.fullmatch(node.name):
            continue
        function = defined.get(node.name)
        if node.name not in used and callable(function) and _needs_no_arguments(function):
            recorder.note(f"the script never calls {node.name}(), so the kit did")
            function()


def _needs_no_arguments(function: Any) -> bool:
    try:
        inspect.signature(function).bind()
    except (TypeError, ValueError):
        return False
    return True
