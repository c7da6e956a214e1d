"""Apply what a pasted reproducer says of the program: its function, values and parameters.

The reproducer is the `command` option or, without that, the commands that came with the program:
the rest of an issue's text, or a lit test's RUN lines. Every verb starts here.
"""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

from kit.compilers.protocol import Reproducer
from kit.compilers.registry import compilers_taking, read_reproducer, require_program
from kit.core.errors import KitError
from kit.core.judging.assertions import Assertion
from kit.core.program import Program

B = TypeVar("B")


def as_requested(
    program: Program, backend: B, options: Mapping[str, Any]
) -> tuple[Program, B | str, dict[str, Any]]:
    """A verb's arguments, completed. What the user named takes priority, with a note."""
    require_program(program)
    options = dict(options)
    found = commands_with(program)
    given = options.pop("command", None)
    folders = [*([program.context.folder] if program.context else []), Path()]
    filename = program.context.filename if program.context else ""
    program = replace(program, context=None)
    if given is not None:
        if found:
            program = _noting(program, "the commands in the text were ignored for the one given")
        reproducer = read_reproducer(given, folders, anywhere=True)
        if not reproducer:
            options["command"] = given  # for `configure` to complain of
    elif found and (options.get("passes") or options.get("mode")):
        program = _noting(program, "the commands in the text were ignored for the mode given")
        reproducer = None
    else:
        reproducer = read_reproducer(found, folders, anywhere=False) if found else None

    if reproducer:
        program = _completed(program, reproducer)
        if program.output_test:
            program = replace(program, output_test=replace(program.output_test, filename=filename))
        if reproducer.compile_command:
            options["command"] = reproducer.compile_command
    if backend is None and not options.get("flags"):
        named = (each.backend_named_by(program) for each in compilers_taking(program.format))
        return program, next(filter(None, named), backend), options
    return program, backend, options


def commands_with(program: Program) -> str:
    """The compiler commands that came with a program and have not been applied yet."""
    if not program.context:
        return ""
    found = (compiler.commands_with(program) for compiler in compilers_taking(program.format))
    return next(filter(None, found), "")


def _completed(program: Program, reproducer: Reproducer) -> Program:
    program = replace(program, is_split=reproducer.is_split, output_test=reproducer.output_test)
    program = _noting(program, *reproducer.notes)
    if reproducer.opset and program.format == "onnx":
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
    has_values = reproducer.inputs or reproducer.expected
    if program.inputs is not None and (reproducer.inputs or reproducer.unusable):
        return _noting(program, "the command's values were ignored for the inputs given")
    if not has_values:
        return program
    if reproducer.inputs:
        program = program.replace(inputs=reproducer.inputs, expected=program.expected)
    if program.expected is not None or program.reference:
        if reproducer.expected:
            return _noting(program, "the command's expected outputs were ignored for those given")
        return program
    if reproducer.unusable_expected:
        return replace(program, unused_values=reproducer.unusable_expected)
    if not reproducer.expected:
        return program
    return _expecting(program, reproducer)


def _expecting(program: Program, reproducer: Reproducer) -> Program:
    compared = {i: value for i, value in enumerate(reproducer.expected) if value is not None}
    values = program.replace(expected=list(compared.values())).expected or ()
    rtol, atol = reproducer.tolerance
    provenance = replace(program.provenance, stated_tolerance=(rtol, atol))
    if len(compared) == len(reproducer.expected):
        return replace(program, expected=values, provenance=provenance)
    if len(values) != len(compared):
        raise KitError("Beside an ignored output, give each expected output as one tensor.")
    assertions = tuple(
        Assertion(f"expected output {index}", index, value=value, rtol=rtol, atol=atol)
        for index, value in zip(compared, values, strict=True)
    )
    return replace(program, assertions=assertions)


def _noting(program: Program, *notes: str) -> Program:
    return replace(program, notes=(*program.notes, *notes))
