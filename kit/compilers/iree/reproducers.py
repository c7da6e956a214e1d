"""Read a whole pasted reproducer: its compile command, the run after it, and any FileCheck."""

import re
import shlex
from collections.abc import Sequence
from dataclasses import replace

from kit.compilers.iree.commands import (
    IREE_OPTS_OWN,
    ToolCall,
    calls_in,
    flags_and_operands,
    is_kits_own,
    other_programs_in,
)
from kit.compilers.iree.demotion import for_narrowed_values
from kit.compilers.iree.flag_files import compiler_words
from kit.compilers.iree.flags import flag_name, flag_values
from kit.compilers.iree.run_commands import read_run
from kit.compilers.pasted_commands import Reproducer
from kit.core.consent import NamedFiles
from kit.core.lit import SPLIT_MARKER, OutputTest
from kit.core.program import Program

COMPILERS = ("iree-compile", "iree-opt")
RUNNERS = ("iree-run-module", "iree-benchmark-module", "iree-check-module")
_SPLIT, _VERIFY = "split-input-file", "verify-diagnostics"
_SHAPES_THE_OUTPUT = re.compile(
    rf"compile-to|output-format|{_SPLIT}|{_VERIFY}|verify-(?:each|roundtrip)|mlir-disable-threading"
    r"|mlir-(?:print-(?!ir-)|elide-|use-).*|iree-vm-bytecode-module-output-format"
)
_FILECHECK_TAKES = re.compile(
    r"check-prefix(?:es)?|comment-prefixes|match-full-lines|strict-whitespace|allow-empty"
    r"|enable-var-scope"
)


def read_reproducer(text: str, program: Program, files: NamedFiles) -> Reproducer | None:
    """Return what the first compile command and the run after it ask for, if there is either."""
    calls = [step for call in calls_in(text) for step in _as_steps(call)]
    runs = any(call.tool not in (*COMPILERS, "FileCheck", "iree-import-onnx") for call in calls)
    importer = _take(calls, ["iree-import-onnx"])
    if compiler := _take(calls, COMPILERS):
        compiler = compiler._replace(words=list(compiler_words(compiler.words, files)))
    # Another compile command starts another reproducer, whose run is not this one's.
    own = next((n for n, call in enumerate(calls) if _starts_anew(call)), len(calls))
    calls, later = calls[:own], calls[own:]
    if calls and calls[0].tool == "iree-opt" and not _names_a_pass(calls[0]):
        calls.pop(0)  # it only parses the output again
    is_last_word = bool(calls) and calls[0].tool == "FileCheck"
    runner = None if is_last_word else _take(calls, RUNNERS)
    if not compiler and not runner:
        return None

    found = read_run(runner.words, files) if runner else Reproducer()
    matcher = calls.pop(0) if calls and calls[0].tool == "FileCheck" else None
    notes = list(found.notes)
    if ignored := [call.tool for call in (*calls, *later)]:
        notes.append(f"only the first commands were used, and not the later {', '.join(ignored)}")
    if others := other_programs_in(text):
        notes.append(f"the commands that start with {', '.join(others)} were not run")
    opset = _flags_of(importer).get("opset-version", "") if importer else ""
    if program.format == "onnx" and opset.isdecimal():
        found = replace(found, opset=int(opset))
    test = _output_test(compiler, runner, matcher, "2>&1" in text, notes)
    # A test that expects an error, or whose CHECK lines are not matched, asks for more.
    asks_more = runs or (compiler and compiler.must_fail) or (matcher and not test)
    found = replace(
        found,
        compile_command=compiler and _compile_command(compiler, test),
        split_marker=_split_marker(compiler) if compiler else "",
        only_compiles=not asks_more,
        output_test=test,
        notes=tuple(notes),
    )
    if not compiler or compiler.tool != "iree-compile" or program.inputs is not None:
        return found
    return for_narrowed_values(found, program, flags_and_operands(compiler.words)[0])


def _split_marker(compiler: ToolCall) -> str:
    """Return the marker at which the command splits its input, if it does.

    The flag is a switch of iree-compile. iree-opt takes a marker with it.
    """
    value = _flags_of(compiler).get(_SPLIT, "false")
    if value.lower() in ("false", "0"):
        return ""
    return value if compiler.tool == "iree-opt" and value not in ("true", "") else SPLIT_MARKER


def _as_steps(call: ToolCall) -> list[ToolCall]:
    """iree-run-mlir compiles with the flags after each `--Xcompiler`, and runs with the others."""
    if call.tool != "iree-run-mlir":
        return [call]
    compiling, running, words = [], [], iter(call.words)
    for word in words:
        name, comma, listed = word.lstrip("-").partition(",")
        if name == "Xcompiler":
            compiling += listed.split(",") if comma else [next(words, "")]
        elif word.lstrip("-").startswith(("iree-", _SPLIT)):
            compiling.append(word)
        elif name != "Xruntime":
            running.append(word)
        else:
            running += listed.split(",") if comma else []
    return [
        ToolCall("iree-compile", ["model.mlir", *compiling]),
        ToolCall("iree-run-module", running),
    ]


def _take(calls: list[ToolCall], tools: Sequence[str]) -> ToolCall | None:
    position = next((n for n, call in enumerate(calls) if call.tool in tools), None)
    return None if position is None else calls.pop(position)


def _flags_of(call: ToolCall) -> dict[str, str]:
    return flag_values(flags_and_operands(call.words)[0])


def _names_a_pass(call: ToolCall) -> bool:
    return any(not is_kits_own(name) for name in _flags_of(call).keys() - {"o", *IREE_OPTS_OWN})


def _starts_anew(call: ToolCall) -> bool:
    if call.tool not in COMPILERS:
        return False
    return _names_a_pass(call) or any(word != "-" for word in flags_and_operands(call.words)[1])


def _output_test(
    compiler: ToolCall | None,
    runner: ToolCall | None,
    matcher: ToolCall | None,
    joined: bool,
    notes: list[str],
) -> OutputTest | None:
    """Return the test that the commands make of what is printed, if they make one.

    `joined` is whether standard error goes to FileCheck too.
    """
    flags = flags_and_operands(compiler.words)[0] if compiler and not runner else []
    own = [flag for flag in flags if is_kits_own(flag_name(flag))]
    if not matcher and _VERIFY not in map(flag_name, own):
        return None
    has_dumps = any(not _SHAPES_THE_OUTPUT.fullmatch(flag_name(flag)) for flag in own)
    if any(call.must_fail for call in (compiler, runner) if call) or has_dumps:
        notes.append("the CHECK lines were ignored, since they are for a dump or for an error")
        return None
    if runner and runner.tool != "iree-run-module":
        notes.append(f"the CHECK lines were ignored, since they are for {runner.tool}")
        return None
    arguments = None
    if matcher:
        given = flags_and_operands(matcher.words)[0]
        arguments = tuple(flag for flag in given if _FILECHECK_TAKES.fullmatch(flag_name(flag)))
        if others := [flag_name(flag) for flag in given if flag not in arguments]:
            notes.append(f"FileCheck's {', '.join(dict.fromkeys(others))} was ignored")
    tool = compiler.tool if compiler and not runner else None
    if compiler and not _names_a_pass(compiler):  # it becomes no command, so they must go here
        own += [flag for flag in flags if flag_name(flag) in IREE_OPTS_OWN]
    return OutputTest(tool, tuple(own), arguments, joined)


def _compile_command(compiler: ToolCall, test: OutputTest | None) -> str | None:
    """Return the compile command without the flags that are acted on here."""
    if compiler.tool == "iree-opt" and test and not _names_a_pass(compiler):
        return None
    flags, operands = flags_and_operands(compiler.words)
    used = {_SPLIT, *map(flag_name, test.flags if test else ())}
    return shlex.join([compiler.tool, *operands, *(f for f in flags if flag_name(f) not in used)])
