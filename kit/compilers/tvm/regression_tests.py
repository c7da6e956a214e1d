"""Write a regression test for TVM's own suite."""

import ast
import re
from dataclasses import dataclass, field

from kit.compilers import python_tests
from kit.compilers.capabilities import RegressionTest
from kit.compilers.python_scripts import block_literal
from kit.compilers.tvm import scripts
from kit.core.outcome import Outcome
from kit.core.program import Program
from kit.formats.relax.spelling import Dialect, names_in

MOST_CHARACTERS = 100_000
# A Relax program may use these without importing them.
_IMPORTS = {
    "TypeVar": "from typing import TypeVar",
    "I": "from tvm.script import ir as I",
    "R": "from tvm.script import relax as R",
    "T": "from tvm.script import {tir} as T",
}


@dataclass(frozen=True)
class Subject:
    """Holds what only the build can tell about a program."""

    dialect: Dialect
    function: str
    module: str = "mod"  # an expression for it, after the script has run
    is_training: bool = False
    passes: list[str] = field(default_factory=list)
    kernels: dict[str, bool] | None = None  # from `Driver.bare_kernels`
    roles: scripts.Roles | None = None


def write_test(
    program: Program, failure: Outcome, subject: Subject, mode: str, settings: scripts.Settings
) -> RegressionTest | None:
    """Return a pytest of the failure.

    None if the program or its values are too large to write out, or it has no check.
    """
    if python_tests.has_too_many_values(failure):
        return None
    steps = scripts.ROUND_TRIP if mode == "round-trip" else _steps(failure, subject, settings)
    if not steps:
        return None
    if program.format == "onnx":
        imports, loading = list[str](), _onnx(program, subject)
    else:
        imports, loading = _script(program.source.decode(), subject)
    test = python_tests.pytest_file(scripts.STOCK, [*loading, *steps], imports=imports)
    return test if len(test.text) <= MOST_CHARACTERS else None


def _steps(failure: Outcome, subject: Subject, settings: scripts.Settings) -> list[str] | None:
    if subject.roles and failure.failed_at_run_time and not failure.expected:
        return None  # nothing tells the shapes of the kernel's outputs
    lines = []
    if subject.passes:
        lines.append(scripts.applying(settings, subject.passes))
        settings = {**settings, "pipelines": []}
    lines.append(f"vm = {scripts.machine(settings, subject.kernels)}")
    if not python_tests.needs_a_run(failure):
        return lines
    names = python_tests.input_names(failure)
    arguments = scripts.arguments(names, failure.inputs, failure.expected, subject.roles)
    calling = scripts.calling(subject.function, subject.roles)
    return [*lines, *python_tests.checked_run(failure, [arguments, *calling])]


def _onnx(program: Program, subject: Subject) -> list[str]:
    """Return the lines that leave the imported model in `mod`."""
    if text := program.handler.exact_text(program.source):
        lines = ["model = onnx.parser.parse_model(", f"    {block_literal(text.strip())}", ")"]
    else:
        lines = [f"model = onnx.load_from_string({program.source!r})"]
    return [*lines, scripts.importing("model", subject.is_training)]


def _script(script: str, subject: Subject) -> tuple[list[str], list[str]]:
    """Return the imports that a script needs, and the lines that leave its module in `mod`."""
    tree = ast.parse(script)
    own = [each for each in tree.body if isinstance(each, ast.Import | ast.ImportFrom)]
    missing = set(names_in(tree)) - {a.asname or a.name for each in own for a in each.names}
    tir = "tirx" if subject.dialect.tirx else "tir"
    added = [line.format(tir=tir) for name, line in _IMPORTS.items() if name in missing]

    hoisted = {n for each in own for n in range(each.lineno, (each.end_lineno or 0) + 1)}
    rest = (line for n, line in enumerate(script.splitlines(), 1) if n not in hoisted)
    text = "\n".join(line for line in rest if not re.match(r"# from \S+ import", line)).strip()
    naming = [] if subject.module == "mod" else [f"mod = {subject.module}"]
    return [*map(ast.unparse, own), *added], [text, "", *naming]
