"""Write a pytest file for TVM's own suite. It runs as a plain script too."""

import ast
import re
import textwrap
from dataclasses import dataclass, field
from typing import Any

from kit.compilers.python_scripts import block_literal, with_double_quotes
from kit.compilers.python_tests import MOST_VALUES, assigned, output_checks
from kit.compilers.tvm import scripts
from kit.core.outcome import Outcome
from kit.core.program import Program
from kit.formats.relax.spelling import Dialect, names_in

MOST_CHARACTERS = 100_000
_IMPORTS = {
    "TypeVar": "from typing import TypeVar",
    "ml_dtypes": "import ml_dtypes",
    "np": "import numpy as np",
    "onnx": "import onnx",
    "tvm": "import tvm",
    "relax": "from tvm import relax",
    "from_onnx": "from tvm.relax.frontend.onnx import from_onnx",
    "I": "from tvm.script import ir as I",
    "R": "from tvm.script import relax as R",
    "T": "from tvm.script import {tir} as T",
}


@dataclass(frozen=True)
class Subject:
    """What only the build can tell about a program."""

    dialect: Dialect
    function: str
    module: str = "mod"  # an expression for it, after the script has run
    is_training: bool = False
    passes: list[str] = field(default_factory=list)
    kernel_roles: tuple[list[int], list[int]] | None = None  # the positions of inputs and outputs


def write_test(
    program: Program, failure: Outcome, subject: Subject, mode: str, settings: dict[str, Any]
) -> str | None:
    """Return a pytest of the failure.

    None if the program or its values are too large to write out, or it has no check.
    """
    if sum(array.size for array in (*failure.inputs, *failure.expected)) > MOST_VALUES:
        return None
    imports, loading = _loading(program, subject)
    lines: list[str] = []
    if mode == "round-trip":
        lines += scripts.ROUND_TRIP
    else:
        if subject.passes:
            lines += scripts.transforming(settings, subject.passes, "")[:-1]
            settings = {**settings, "pipelines": []}
        lines += scripts.building(settings, subject.kernel_roles is not None)
        if failure.expected or failure.failed_at_run_time:
            if subject.kernel_roles and not failure.expected:
                return None  # nothing tells the shapes of its outputs
            lines += ["", *_running(failure, subject), *_checks(failure)]
    body = "\n".join([*loading, with_double_quotes("\n".join(lines))])
    test = f"def test_regression():\n{textwrap.indent(body, '    ')}\n"
    if len(test) > MOST_CHARACTERS:
        return None
    header = "\n".join(_with_missing(imports, test, subject.dialect))
    return f'{header}\n\n\n{test}\n\nif __name__ == "__main__":\n    test_regression()\n'


def _loading(program: Program, subject: Subject) -> tuple[list[ast.stmt], list[str]]:
    """The program's own imports, and the lines that leave its module in `mod`."""
    if program.format == "onnx":
        if text := program.handler.exact_text(program.source):
            lines = ["model = onnx.parser.parse_model(", f"    {block_literal(text.strip())}", ")"]
        else:
            lines = [f"model = onnx.load_from_string({program.source!r})"]
        lines.append("mod = from_onnx(model)")
        if not subject.is_training:
            lines.append("mod = relax.transform.DecomposeOpsForInference()(mod)")
        return [], lines
    script = program.source.decode()
    imports = [s for s in ast.parse(script).body if isinstance(s, ast.Import | ast.ImportFrom)]
    hoisted = {n for each in imports for n in range(each.lineno, (each.end_lineno or 0) + 1)}
    rest = (line for n, line in enumerate(script.splitlines(), 1) if n not in hoisted)
    text = "\n".join(line for line in rest if not re.match(r"# from \S+ import", line)).strip()
    naming = [] if subject.module == "mod" else [f"mod = {subject.module}"]
    return [*imports], [text, "", *naming]


def _with_missing(imports: list[ast.stmt], test: str, dialect: Dialect) -> list[str]:
    """Return the imports, with those added that the test needs.

    A Relax program may use `tvm`, `I`, `R` and `T` without importing them.
    """
    own = [ast.unparse(each) for each in imports]
    aliases = (node for each in imports for node in ast.walk(each) if isinstance(node, ast.alias))
    missing = set(names_in(ast.parse(test))) - {each.asname or each.name for each in aliases}
    tir = "tirx" if dialect.tirx else "tir"
    lines = [line.format(tir=tir) for name, line in _IMPORTS.items() if name in missing]
    return sorted([*lines, *own], key=lambda line: ("tvm" in line, line.startswith("from")))


def _running(failure: Outcome, subject: Subject) -> list[str]:
    lines = [assigned(f"input_{n}", array) for n, array in enumerate(failure.inputs)]
    tensor = "tvm.runtime.tensor"
    if not subject.dialect.tirx:
        lines.append("tensor = getattr(tvm.runtime, 'tensor', None) or tvm.nd.array")
        tensor = "tensor"
    arguments = [f"{tensor}(input_{n})" for n in range(len(failure.inputs))]
    if not subject.kernel_roles:
        call = f"vm[{subject.function!r}]({', '.join(arguments)})"
        return [*lines, f"result = {call}"]
    takes, writes = subject.kernel_roles
    given = {
        position: f"{tensor}(np.zeros({array.shape}, {array.dtype.name!r}))"
        for position, array in zip(writes, failure.expected, strict=True)
    }
    for position, array, argument in zip(takes, failure.inputs, arguments, strict=True):
        given[position] = argument if array.ndim or position in writes else repr(array.item())
    return [
        *lines,
        f"arguments = [{', '.join(given[position] for position in sorted(given))}]",
        f"vm[{subject.function!r}](*arguments)",
        f"result = {', '.join(f'arguments[{position}]' for position in writes)}",
    ]


def _checks(failure: Outcome) -> list[str]:
    is_alone = len(failure.expected) == 1
    return output_checks(failure, "result.numpy()" if is_alone else "result[{index}].numpy()")
