"""A file may hold several tests: lit's split inputs, or functions that check their own results."""

import re
from dataclasses import replace

from kit.compilers.capabilities import SelfChecking
from kit.compilers.protocol import Build
from kit.core.errors import Failure, KitError
from kit.core.lit import split_inputs
from kit.core.options import Options
from kit.core.program import Program
from kit.execution.job import Job


def parts_of(program: Program, build: Build, options: Options) -> list[Program]:
    """The programs to check in its place, each with a `label`; usually, just itself."""
    if program.output_test and program.output_test.tool:
        return [program]  # the tool splits it, and FileCheck reads all that it prints
    return [test for piece in pieces_of(program) for test in _tests_in(piece, build, options)]


def pieces_of(program: Program) -> list[Program]:
    """Its split inputs. With a function named, only those that define it."""
    if not program.is_split or len(sources := split_inputs(program.source)) < 2:
        return [program]
    if program.function:
        definition = re.compile(
            rb"func\b.*@%b\(" % re.escape(program.function.encode().lstrip(b"@"))
        )
        sources = {label: text for label, text in sources.items() if definition.search(text)}
        if not sources:
            raise KitError(f"No part of the file defines {program.function}. Check --function.")
    return [
        replace(program, source=source, label=label, is_split=False)
        for label, source in sources.items()
    ]


def only_piece(program: Program) -> Program:
    """For a verb whose result is of one module."""
    if len(pieces := pieces_of(program)) > 1:
        raise KitError(f"The file has {len(pieces)} split inputs. Choose one with --function.")
    return pieces[0]


def _tests_in(program: Program, build: Build, options: Options) -> list[Program]:
    if not isinstance(build, SelfChecking) or options.mode == "round-trip":
        return [program]
    try:
        with Job(options.limits) as job:
            return build.tests_in(program, job)
    except Failure:
        return [program]  # compiling it gives the better diagnostic
