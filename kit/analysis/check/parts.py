"""A file may hold several tests: lit's split inputs, or functions that check their own results."""

import re
from collections import Counter
from dataclasses import replace

from kit.analysis.check.preparing import interface_of
from kit.analysis.saved_values import if_they_fit
from kit.compilers.capabilities import SelfChecking
from kit.compilers.protocol import Build
from kit.core.errors import Failure, KitError, Verdict
from kit.core.lit import split_inputs
from kit.core.options import Options
from kit.core.outcome import Outcome
from kit.core.program import Program
from kit.execution.job import Job


def parts_of(program: Program, build: Build, options: Options) -> list[Program]:
    """The programs to check in its place, each with a `label`; usually, just itself."""
    if program.saved_values_note:
        program = _with_values_that_fit(program, build, options)
    if program.output_test and program.output_test.tool:
        return [program]  # the tool splits it, and FileCheck reads all that it prints
    return [test for piece in pieces_of(program) for test in _tests_in(piece, build, options)]


def pieces_of(program: Program) -> list[Program]:
    """Return the program's split inputs; with a function named, only those that define it."""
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
    """Return the program's one module, or raise `KitError` if it has several."""
    if len(pieces := pieces_of(program)) > 1:
        raise KitError(f"The file has {len(pieces)} split inputs. Choose one with --function.")
    return pieces[0]


def worst_outcome(parts: list[Program], outcomes: list[Outcome]) -> Outcome:
    """The failure if there is one, and otherwise the part of which least is known."""
    if len(parts) == 1:
        return outcomes[0]
    order = [Verdict.OK, Verdict.COMPILED, Verdict.UNTESTED]
    ranks = [order.index(o.verdict) if o.verdict in order else len(order) for o in outcomes]
    place = ranks.index(max(ranks))
    outcome = outcomes[place]
    counts = Counter(each.verdict for each in outcomes)
    tally = [f"{count} {verdict}" for verdict, count in counts.items()]
    if unchecked := len(parts) - len(outcomes):
        tally.append(f"{unchecked} after that not checked")
    notes = dict.fromkeys(note for each in (outcome, *outcomes) for note in each.notes)
    return replace(
        outcome,
        message=outcome.message and f"in {parts[place].label}: {outcome.message}",
        notes=(*notes, f"the file has {len(parts)} tests: {', '.join(tally)}"),
    )


def _with_values_that_fit(program: Program, build: Build, options: Options) -> Program:
    """Return the program, without saved values that do not fit the interface that a build reads."""
    try:
        with Job(options.limits) as job:
            return if_they_fit(program, interface_of(program, build, job))
    except (Failure, KitError):
        return program  # checking it says what is wrong


def _tests_in(program: Program, build: Build, options: Options) -> list[Program]:
    if not isinstance(build, SelfChecking) or options.mode == "round-trip":
        return [program]
    try:
        with Job(options.limits) as job:
            return build.tests_in(program, job)
    except Failure:
        return [program]  # compiling it gives the better diagnostic
