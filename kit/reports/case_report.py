"""A case as a bug report that needs no attachment: one block of commands writes every file."""

import base64
import shlex
from dataclasses import replace
from itertools import groupby

import numpy as np

from kit.analysis.check.advice import advice
from kit.analysis.check.check import check
from kit.cases.case import Case
from kit.compilers.registry import compiler_of, select_one
from kit.core.errors import KitError, Verdict
from kit.core.outcome import Outcome
from kit.core.program import GIVEN, Program
from kit.core.values.arrays import Array, is_numpy_native, npy_bytes
from kit.reports.markdown import backticks, component, fenced, inline, under_headings, what_happened
from kit.reports.privacy import Scrubber
from kit.reports.prose import link_target, one_line, prose

MOST_CHARACTERS = 60_000  # GitHub takes 65,536 in an issue


def case_report(case: Case) -> str:
    """Measure the case on its affected release, and give Markdown for that compiler's tracker."""
    case.require_sendable()
    remedy = "Use `kit triage`, and attach the files of its folder."
    if case.metric or not case.affected:
        raise KitError(f"{case.name} is a slowdown, or names no `affected` release. {remedy}")
    program, options = case.program(), case.options()
    outcome = check(program, case.affected, **options)
    if outcome.verdict != case.failure:
        raise KitError(
            f"The recorded failure does not show here: {outcome!r}. "
            f"Find out why with `kit verify {case.folder}`."
        )
    # Advice is for the kit's user, and names options that a maintainer does not have.
    for_the_user = set(advice(program, outcome))
    outcome = replace(outcome, notes=tuple(n for n in outcome.notes if n not in for_the_user))
    text = program.handler.exact_text(program.source)
    if text is None or program.parameters:
        raise KitError(f"{case.name} has files that cannot be written as text. {remedy}")

    toolchain = select_one(case.affected)
    compiler = compiler_of(toolchain)
    commands = "\n".join(_commands(program, text, outcome))
    fence = backticks(commands, 3)
    sections = {
        "actual": [
            prose(case.symptom),
            *what_happened(outcome),
            *_values("It returns", outcome, "outputs"),
        ],
        "expected": _values("It should return", outcome, "expected")
        or ["It should compile and run."],
        "steps": ["In an empty folder:", f"{fence}sh\n{commands}\n{fence}"],
        "component": [component(outcome)],
        "version": [_releases(case)],
        "context": _context(case),
    }
    if "expected" not in dict(compiler.report_headings):
        sections["actual"] += sections["expected"]
    parts = under_headings(compiler.report_headings, sections, compiler.report_answers(toolchain))
    report = "\n\n".join(filter(None, [f"# {one_line(case.title)}", *parts])) + "\n"
    if len(report) > MOST_CHARACTERS:
        raise KitError(f"{case.name} is too large to paste into an issue. {remedy}")
    return Scrubber({})(report)


def _commands(program: Program, text: str, outcome: Outcome) -> list[str]:
    handler, commands = program.handler, list(outcome.commands)
    installing = [commands.pop(0)] if outcome.requirements else []
    converting = handler.commands_to_convert_text()
    name = f"model{handler.text_suffix}" if converting else program.filename
    writing = [_fed(f"cat > {name}", text.rstrip()), *converting]
    files, statements = dict(outcome.attachments), []
    for index, array in enumerate(outcome.inputs):
        if is_numpy_native(array.dtype):
            statements.append(f'np.save("input_{index}.npy", {_as_python(array)})')
        else:
            files[f"input_{index}.npy"] = npy_bytes(array)
    if statements:
        script = "\n".join(["import numpy as np", "from numpy import inf, nan", *statements])
        writing.append(_fed("python -", script))
    for name, content in files.items():
        if any(name in command for command in commands):
            encoded = base64.b64encode(content).decode()
            writing.append(f"echo {encoded} | base64 -d > {shlex.quote(name)}")
    if outcome.verdict == Verdict.WRONG and "print(" not in commands[-1]:
        loading = "import glob, numpy; print(*map(numpy.load, sorted(glob.glob('output_*.npy'))))"
        commands.append(f'python -c "{loading}"')
    return [*installing, *writing, *commands]


def _fed(command: str, text: str) -> str:
    """Return the command with a here-document that nothing in `text` can end early."""
    end = "END_OF_FILE"
    while end in text:
        end += "_"
    return f"{command} <<'{end}'\n{text}\n{end}"


def _as_python(array: Array) -> str:
    values = f'np.array({array.tolist()}, "{array.dtype.name}")'
    return values if array.size else f'np.zeros({array.shape}, "{array.dtype.name}")'


def _values(what: str, outcome: Outcome, field: str) -> list[str]:
    arrays: tuple[Array, ...] = getattr(outcome, field)
    if not arrays:
        return []
    whose = (
        f" (by {outcome.reference})"
        if field == "expected" and outcome.reference not in (None, GIVEN)
        else ""
    )
    listed = (
        f"{a.dtype.name}{list(a.shape)}\n{np.array2string(a, separator=', ')}" for a in arrays
    )
    return [f"{what}{whose}:", fenced("\n".join(listed))]


def _releases(case: Case) -> str:
    rows = ["| Releases | Result |", "|---|---|"]
    for verdict, run in groupby(case.verdicts, lambda release: case.verdicts[release]):
        first, *rest = map(inline, run)
        rows.append(
            f"| {first} to {rest[-1]} | {verdict} |" if rest else f"| {first} | {verdict} |"
        )
    return "\n".join(rows)


def _context(case: Case) -> list[str]:
    parts = [prose(case.cause)]
    if case.guilty_pass:
        parts.append(f"The pass at fault is {inline(case.guilty_pass)}.")
    links = (f"- {one_line(label)}: <{link_target(url)}>" for label, url in case.links.items())
    return [*parts, "\n".join(links)]
