"""The cells of a new lesson, in the order and the style of the kit's own.

Each section states what was measured, with an assert behind it. A quotation that starts with
"To write" marks what only the author can add.
"""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from nbformat.v4 import new_code_cell, new_markdown_cell

from kit.analysis.blame.result import Blame
from kit.cases.case import Case
from kit.cases.wording import failure_in_words
from kit.compilers.registry import select_one
from kit.core.options import METRIC_OPTIONS
from kit.core.outcome import Outcome
from kit.reports.markdown import inline
from kit.reports.prose import link_target, one_line, prose

Cells = Iterator[Any]


@dataclass(frozen=True)
class Findings:
    """What a lesson is written from."""

    case: Case
    opened_as: str  # what to give `kit.Case` from the notebook's folder
    failure: Outcome
    on_fixed: Outcome | None
    compared: dict[str, bool]  # whether each release beside a change fails
    blame: Blame
    steps: list[str]  # the passes to step through; none if the compiler made no IR
    can_flip: bool  # whether the fixed release has a trace too


def lesson_cells(found: Findings) -> list[Any]:
    sections = (_opening, _reproduce, _compare, _find_in_ir, _cause, _verify, _explore, _closing)
    return [cell for section in sections for cell in section(found)]


def _opening(found: Findings) -> Cells:
    case = found.case
    yield _text(
        f"# {one_line(case.title)}",
        prose(case.symptom),
        _links(case),
        _to_write("who met this bug, and what the reader will learn from it."),
        "Each result comes from a real release, which the kit installs the first time a cell names "
        "it. Choose **Run ▸ Run All Cells**, or just read on.",
        "## The program",
        "The *case* keeps a small program that shows the bug, with its inputs and options.",
    )
    yield _code(
        "import kit",
        "",
        f"case = kit.Case({_literal(found.opened_as)})",
        "BAD = case.affected" if case.affected else f"BAD = {_literal(found.failure.toolchain)}",
        "program, options = case.program(BAD), case.options(BAD)",
        "program",
    )


def _reproduce(found: Findings) -> Cells:
    failure = found.failure
    yield _text(
        "## Reproduce",
        f"On {_build(failure)}, the program {failure_in_words(failure.verdict)}.",
    )
    lines = [
        "outcome = kit.check(program, on=BAD, **options)",
        f"assert outcome.verdict == {_literal(failure.verdict)}",
    ]
    if found.case.message and found.case.message in failure.message + failure.log:
        lines.append("assert case.message in outcome.message + outcome.log")
    yield _code(*lines, "outcome")
    yield _text(_to_write("what the values or the message suggest, before anyone reads the IR."))


def _compare(found: Findings) -> Cells:
    if len(found.compared) < 2:
        return
    yield _text(
        "## Compare releases",
        "Before reading any IR, ask when the bug came and when it went.",
    )
    yield _code(
        "fails = {",
        *(f"    {_literal(on)}: {fails}," for on, fails in found.compared.items()),
        "}",
        "grid = kit.Sweep(kit.check(case.program(on), on=on, **case.options(on)) for on in fails)",
        "assert {on: verdict.failed for on, verdict in grid.verdicts().items()} == fails",
        "grid",
    )


def _find_in_ir(found: Findings) -> Cells:
    yield _text(
        "## Find it in the IR",
        "`kit.blame` looks for the pass by experiment, and says no more than it proved.",
    )
    lines = ["blame = kit.blame(program, on=BAD, where=False, **options)"]
    if found.blame.pass_name and found.blame.pass_name == found.case.guilty_pass:
        lines.append(f"assert blame.pass_name == {_literal(found.blame.pass_name)}")
    yield _code(*lines, "blame")
    if not found.steps:
        return
    arguments = [_literal(name) for name in found.steps]
    bad_options, fixed_options = "options", "case.options(case.fixed)"
    if found.case.metric:
        bad_options, fixed_options = "unmeasured(BAD)", "unmeasured(case.fixed)"
        names = ", ".join(map(_literal, METRIC_OPTIONS))
        yield _text("A trace measures nothing, so it takes the options without the metric.")
        yield _code(
            "def unmeasured(on):",
            f"    return {{k: v for k, v in case.options(on).items() if k not in ({names})}}",
        )
    lines = [f"trace = kit.trace(program, on=BAD, **{bad_options})"]
    if found.can_flip:
        yield _text("Step through the IR, and compare the affected release with the fixed one.")
        lines.append(
            f"fixed = kit.trace(case.program(case.fixed), on=case.fixed, **{fixed_options})"
        )
        arguments.append("fixed=fixed")
    else:
        yield _text("Step through the IR of the affected release.")
    yield _code(*lines, "trace.steps(", *(f"    {argument}," for argument in arguments), ")")
    yield _text(_to_write("which lines to look at. `focus=` narrows a step to those."))


def _cause(found: Findings) -> Cells:
    yield _text(
        "## The cause",
        prose(found.case.cause),
        _to_write("an experiment that would come out otherwise if this were not the cause."),
    )


def _verify(found: Findings) -> Cells:
    if found.on_fixed is None:
        yield _text("## Is it fixed?", "The case records no release that mends it.")
        return
    yield _text(
        "## Verify the fix",
        f"The same program gets past the bug on {_build(found.on_fixed)}.",
    )
    yield _code(
        "mended = kit.check(case.program(case.fixed), on=case.fixed, **case.options(case.fixed))",
        # Not `ok`: a machine that cannot run the case's target only compiles it.
        'assert mended.verdict in ("ok", "compiled")',
        "mended",
    )


def _explore(found: Findings) -> Cells:
    yield _text(
        "## Explore",
        "Now take the controls. Change the release or the options, and watch the verdict.",
    )
    yield _code(
        "explorer = kit.explore(case, on=BAD)",
        f"assert explorer.outcome.verdict == {_literal(found.failure.verdict)}",
        "explorer",
    )


def _closing(found: Findings) -> Cells:
    yield _text(
        "## Lessons",
        _to_write("three or four habits that found this bug, and would find another."),
        "## Exercise",
        _to_write(
            "a change to the program whose result the reader must predict, and its solution."
        ),
    )


def _build(outcome: Outcome) -> str:
    """A release by its name. The name of someone's own build is a path on their machine."""
    if select_one(outcome.toolchain).folder:
        return "the build that the case names"
    return inline(outcome.toolchain)


def _links(case: Case) -> str:
    links = []
    for label, url in case.links.items():
        if url.startswith(("https://", "http://")):
            links.append(f"[{one_line(label)}]({link_target(url)})")
        else:
            links.append(one_line(f"{label}: {url}"))
    return f"Upstream: {', '.join(links)}." if links else ""


def _to_write(what: str) -> str:
    return f"> **To write:** {what}"


def _literal(value: str) -> str:
    """A Python string in double quotes, as the formatter would write it."""
    return json.dumps(str(value), ensure_ascii=False)


def _text(*paragraphs: str) -> Any:
    return new_markdown_cell("\n\n".join(filter(None, paragraphs)))


def _code(*lines: str) -> Any:
    return new_code_cell("\n".join(lines))
