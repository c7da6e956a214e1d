"""Regression tests as IREE writes them: a lit test of one pass, and a check test of the whole."""

import re
import shlex
from collections.abc import Iterator, Sequence

import numpy as np
from packaging.version import Version

from kit.compilers.capabilities import PassRun, RegressionTest
from kit.compilers.iree.flags import flag_name, flag_values
from kit.compilers.iree.releases import backend_of
from kit.compilers.iree.resuming import without_targets
from kit.compilers.iree.syntax import respelled
from kit.core.errors import Unsupported
from kit.core.options import Options
from kit.core.outcome import Outcome
from kit.core.values.arrays import Array, is_inexact
from kit.formats.mlir.bindings import Bindings
from kit.ir.diff import Diff

PASS_TEST, END_TO_END_TEST = "regression_pass.mlir", "regression_e2e.mlir"
MOST_CHECK_LINES = 4
MOST_INLINE_VALUES = 2**16
_PORTABLE_CPUS = ("generic", "x86-64-v2", "x86-64-v3", "x86-64-v4")
_CPU, _FEATURES = "iree-llvmcpu-target-cpu", "iree-llvmcpu-target-cpu-features"
_LIT_DIRECTIVE = re.compile(r"(RUN|DEFINE|XFAIL|REQUIRES|UNSUPPORTED):")
_DIRECTIVE = re.compile(r"(RUN|DEFINE|XFAIL|REQUIRES|UNSUPPORTED|CHECK[A-Z0-9-]*):")
_VALUE = re.compile(r"%([\w$.-]+)")
_FUNCTION = re.compile(r"\b(?:func\.func|util\.func|llvm\.func|vm\.func)(?: \w+)? (@[^\s(]+)")


def portable_options(options: Options) -> list[Options]:
    """The same options for named CPUs, the plainest first, if they stand for this machine's."""
    given = flag_values(options.flags)
    cpu = given.get(_CPU, options.target or given.get(_FEATURES) or "host")
    if options.backend != "llvm-cpu" or "host" not in (cpu, given.get(_FEATURES)):
        return [options]
    flags = tuple(flag for flag in options.flags if flag_name(flag) not in (_CPU, _FEATURES))
    return [options.changed(target=name, flags=flags) for name in _PORTABLE_CPUS]


def pass_tests(
    run: PassRun, wrong: str | None, right: str | None, release: Version | None
) -> Iterator[RegressionTest]:
    ir = respelled(run.ir, release)
    wrong, right = (text and respelled(text, release) for text in (wrong, right))
    words = [f"--pass-pipeline={run.pipeline}", *run.flags, "--mlir-print-local-scope"]
    command = f"iree-opt {_quoted(words)} %s | FileCheck %s"
    for checks in _candidate_checks(ir, wrong, right):
        for module in dict.fromkeys([without_targets(ir), ir]):
            text = _lit_test(command, module, checks)
            yield RegressionTest(PASS_TEST, text, "a lit test of the pass alone")


def _lit_test(command: str, module: str, checks: Sequence[str] = ()) -> str:
    """Return a test in which only `command` is one, though lit obeys a `RUN:` on any line."""

    def inert(found: re.Match[str]) -> str:
        # In a string `\\3A` is a colon. Elsewhere a space before one changes nothing.
        return _DIRECTIVE.sub(r"\1\\3A" if found[0].startswith('"') else r"\1 :", found[0])

    patterns = (_LIT_DIRECTIVE.sub(r"\1{{:}}", line) for line in checks)
    body = re.sub(r'"(?:[^"\\\n]|\\.)*+"|[^"]+', inert, module.rstrip())
    return "\n".join([f"// RUN: {command}", "", *patterns, body, ""])


def _quoted(words: Sequence[str]) -> str:
    if not all(word.isprintable() for word in words):
        raise Unsupported("a flag has a line break or the like, which a RUN line cannot hold")
    return shlex.join(words).replace("%", "%%")


def _candidate_checks(ir: str, wrong: str | None, right: str | None) -> Iterator[list[str]]:
    """The shortest first. The longest also ties each operand to where it was made."""
    function = _FUNCTION.search(right or ir)
    label = [f"// CHECK-LABEL: {function[1]}"] if function else ["// CHECK: module"]
    if wrong is None or right is None:
        yield label  # it is enough that the pass succeeds
        return
    difference = Diff(wrong, right)
    added, removed = (_checkable(lines) for lines in (difference.added, difference.removed))
    if present := [line for line in added if _masked(line) not in map(_masked, wrong.split("\n"))]:
        yield [*label, *(f"// CHECK: {_masked(line)}" for line in present[:MOST_CHECK_LINES])]
    lines = _checkable(right.split("\n"))
    if added:
        used = {name for line in added for name in _VALUE.findall(line)}
        nearby = [line for line in lines if line in added or _defined_in(line) & used]
        yield [*label, *_with_captures([line for line in nearby if not _FUNCTION.search(line)])]
    if absent := [line for line in removed if _masked(line) not in map(_masked, lines)]:
        yield [*label, f"// CHECK-NOT: {_masked(max(absent, key=len))}"]
    if lines:
        yield _with_captures(lines)


def _with_captures(lines: Sequence[str]) -> list[str]:
    names: set[str] = set()
    return [f"// CHECK: {_captured(line, names)}" for line in lines]


def _defined_in(line: str) -> set[str]:
    return set(_VALUE.findall(line.partition(" = ")[0])) if line.lstrip().startswith("%") else set()


def _checkable(lines: Sequence[str]) -> list[str]:
    """Those that hold a value; targets and braces say nothing of the bug."""
    return [line for line in lines if "%" in line and "hal.device.target" not in line]


def _literal(line: str) -> str:
    return re.sub(r"\{(?=\{)|\[(?=\[)", lambda found: "{{\\" + found[0] + "}}", line.strip())


def _masked(line: str) -> str:
    return _VALUE.sub("%{{.+}}", _literal(line))


def _captured(line: str, names: set[str]) -> str:
    def variable(found: re.Match[str]) -> str:
        name = "V_" + re.sub(r"\W", "_", found[1]).upper()
        is_new = name not in names
        names.add(name)
        return f"%[[{name}:[a-zA-Z0-9_]+]]" if is_new else f"%[[{name}]]"

    return _VALUE.sub(variable, _literal(line))


def end_to_end_test(
    bindings: Bindings,
    mlir: str,
    function: str,
    failure: Outcome,
    flags: list[str],
    options: Options,
) -> RegressionTest | None:
    """Return a lit test of the whole compiler.

    With no expected values, the test is only that the program compiles.
    """
    compiling = f"iree-compile {_quoted(flags)} %s"
    values = (*failure.inputs, *failure.expected)
    if not failure.expected or sum(array.size for array in values) > MOST_INLINE_VALUES:
        if failure.failed_at_run_time:
            return None
        text = _lit_test(f"{compiling} -o /dev/null", mlir)
        return RegressionTest(END_TO_END_TEST, text, "a lit test that the program compiles")
    bounds = failure.bounds or [None] * len(failure.expected)
    module = bindings.call(
        "as_check_test",
        source=mlir.encode(),
        name=function,
        inputs=[_dense(array) for array in failure.inputs],
        expected=[_dense(array) for array in failure.expected],
        tolerances=list(map(_tolerance, failure.expected, bounds)),
    )
    running = f"iree-check-module --device={backend_of(options).driver} --module=-"
    text = _lit_test(f"{compiling} | {running}", module)
    return RegressionTest(END_TO_END_TEST, text, "an end-to-end check test")


def _dense(array: Array) -> str:
    """An attribute, up to its element type. Bits say exactly what decimals cannot."""
    sizes = "".join(f"{size}x" for size in array.shape)
    if is_inexact(array.dtype) and not np.isfinite(array).all():
        content = f'"0x{array.tobytes().hex().upper()}"'
    elif is_inexact(array.dtype):
        decimals = np.vectorize(lambda x: np.format_float_scientific(x, trim="0"), otypes=[object])
        content = str(decimals(array.astype("f8" if array.itemsize > 4 else "f4")).tolist())
        content = content.replace("'", "")
    else:
        content = str(array.tolist()).lower()
    return f"dense<{content if array.size else ''}> : tensor<{sizes}"


def _tolerance(expected: Array, bounds: Array | None) -> float | None:
    """The most that rounding can explain, which is what the kit's own check allowed."""
    if not is_inexact(expected.dtype):
        return None
    if bounds is None:
        return 0.0
    with np.errstate(invalid="ignore"):
        reach = np.abs(bounds[:2] - expected.astype("f8"))
    return float(f"{reach[np.isfinite(reach)].max(initial=0):.2g}")
