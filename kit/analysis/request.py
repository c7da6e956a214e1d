"""Apply what a pasted reproducer says of the program: its function, values and parameters.

The reproducer is the `command` option or, without that, the commands that came with the program:
the rest of an issue's text, or a lit test's RUN lines. Every verb starts here.
"""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

from kit.analysis.saved_values import with_saved_values
from kit.compilers.pasted_commands import Reproducer
from kit.compilers.registry import (
    command_readers,
    compilers_taking,
    read_command,
    read_reproducer,
    require_program,
)
from kit.core import lit
from kit.core.consent import NamedFiles, refusal
from kit.core.pasted import Context
from kit.core.program import Program

B = TypeVar("B")


def as_requested(
    program: Program, backend: B, options: Mapping[str, Any]
) -> tuple[Program, B | str, dict[str, Any]]:
    """Return a verb's arguments, completed. What the user named takes priority, with a note."""
    require_program(program)
    options = dict(options)
    if options.pop("run_code", False):
        program = replace(program, run_code=True)
    program.require_consent()
    context = program.context
    program, reproducer = _applying_commands(program, options)
    _require_no_files_touched(program, context, options.get("command"))

    has_own_values = reproducer and (
        reproducer.inputs or reproducer.expected or reproducer.unusable
    )
    if context and context.takes_saved_values and not has_own_values:
        program = with_saved_values(program, context.folder / context.filename)
    if reproducer and reproducer.only_compiles:
        has_values = program.inputs is not None or program.expected is not None
        program = replace(program, only_compiling_asked=not (has_values or program.reference))
    if backend is None and not options.get("flags"):
        named = (each.backend_named_by(program) for each in compilers_taking(program.format))
        return program, next(filter(None, named), backend), options
    return program, backend, options


def commands_with(program: Program) -> str:
    """Return the compiler commands that came with a program and have not been applied yet."""
    if not program.context:
        return ""
    found = (compiler.commands_with(program) for compiler in command_readers(program.format))
    return next(filter(None, found), "")


def require_consent_as_it_is(program: Program) -> None:
    """Raise `KitError` if a program that is checked without its commands needs consent."""
    program.require_consent()
    _require_no_files_touched(program, program.context, None)


def _applying_commands(
    program: Program, options: dict[str, Any]
) -> tuple[Program, Reproducer | None]:
    """Return the completed program. Only the compile command is left in `options`."""
    found, given, context = commands_with(program), options.pop("command", None), program.context
    program = replace(program, context=None)
    if found and given is not None:
        program = _noting(program, "the commands in the text were ignored for the one given")
    elif found and (options.get("passes") or options.get("mode")):
        return _noting(program, "the commands in the text were ignored for the mode given"), None
    elif not found and given is None:
        return program, None

    folders = [*([context.folder] if context else []), Path()]
    files = NamedFiles(folders, anywhere=given is not None or program.run_code)
    reproducer = read_reproducer(found if given is None else given, program, files)
    if not reproducer:
        if given is None:
            return _noting(program, "the test's commands were ignored: none compiles or runs"), None
        options["command"] = given  # for `configure` to complain of
        return program, None
    if reproducer.compile_command:
        options["command"] = reproducer.compile_command
    brings_values = reproducer.inputs or reproducer.expected or reproducer.parameters
    is_the_users = brings_values and (given is not None or not files.all_came_with_it)
    is_public = program.is_public and not is_the_users
    program = _completed(program, reproducer, context.filename if context else "")
    return replace(program, is_public=is_public), reproducer


def _require_no_files_touched(program: Program, context: Context | None, command: Any) -> None:
    if program.run_code:
        return
    pasted = read_command(command, None) if command else None
    touching = [*(pasted.touching_files if pasted else ())]
    if context and context.is_report:
        for compiler in command_readers(program.format):
            touching += compiler.touching_files_in(program)
    if touching:
        what = "Part of the pasted text may write, load, run or copy a file, so nothing was run"
        raise refusal(what, "\n".join(touching))


def _completed(program: Program, reproducer: Reproducer, filename: str) -> Program:
    test = reproducer.output_test and replace(reproducer.output_test, filename=filename)
    program = replace(program, is_split=bool(reproducer.split_marker), output_test=test)
    if reproducer.split_marker and not (test and test.tool):
        source = program.source.replace(reproducer.split_marker.encode(), lit.SPLIT_MARKER.encode())
        program = replace(program, source=source)
    program = _noting(program, *reproducer.notes)
    if reproducer.opset:
        program = program.replace(opset=reproducer.opset)
    if reproducer.function and program.function is None:
        program = program.replace(function=reproducer.function)
    elif reproducer.function and reproducer.function != str(program.function).lstrip("@"):
        note = f"the run command was ignored, since it is for the function {reproducer.function}"
        return _noting(program, note)
    if reproducer.parameters and program.parameters:
        program = _noting(program, "the command's parameters were ignored for those given")
    elif reproducer.parameters:
        program = program.replace(parameters=reproducer.parameters)
    if reproducer.unusable and program.inputs is None:
        return replace(program, unused_values=reproducer.unusable)
    return _with_values(program, reproducer)


def _with_values(program: Program, reproducer: Reproducer) -> Program:
    if program.inputs is not None and (reproducer.inputs or reproducer.unusable):
        return _noting(program, "the command's values were ignored for the inputs given")
    if reproducer.inputs:
        program = program.replace(inputs=reproducer.inputs, expected=program.expected)
    if program.expected is not None or program.reference:
        if reproducer.expected:
            return _noting(program, "the command's expected outputs were ignored for those given")
        return program
    if reproducer.unusable_expected:
        return replace(program, unused_values=reproducer.unusable_expected)
    if not reproducer.assertions:
        return program
    if len(reproducer.assertions) == len(reproducer.expected):
        # The assertions judge. A search that edits the program goes on from these.
        program = program.replace(expected=reproducer.expected)
        rtol = max(each.rtol for each in reproducer.assertions)
        atol = max(each.atol for each in reproducer.assertions)
        provenance = replace(program.provenance, stated_tolerance=(rtol, atol))
        program = replace(program, provenance=provenance)
    return replace(program, assertions=reproducer.assertions)


def _noting(program: Program, *notes: str) -> Program:
    return replace(program, notes=(*program.notes, *notes))
