"""`report.md`, under the headings of the compiler's own bug template.

Its reader is a maintainer of that compiler, who has never heard of the kit.
"""

import re
from collections.abc import Mapping, Sequence

from kit.analysis.bisect.result import Bisection
from kit.analysis.blame.profile import Profile
from kit.core.errors import Verdict
from kit.core.match import Match
from kit.core.measurement import Metric
from kit.core.outcome import Outcome
from kit.execution.machine import cpu_name
from kit.ir.weights import without_weights
from kit.reports.findings import Findings

MAX_LINES, MAX_LINE_LENGTH = 60, 400
CELL_CHARACTERS = 100
_UNFINISHED = "This report is unfinished: the search for the pass has not been done."
_WHAT_HAPPENS = {
    Verdict.WRONG: "compiles the program without complaint, and the result is **wrong**",
    Verdict.COMPILE_ERROR: "**fails to compile** the program",
    Verdict.CRASH: "**crashes** while compiling the program",
    Verdict.RUNTIME_ERROR: "compiles the program, which then **fails at run time**",
    Verdict.TIMEOUT: "**does not finish**",
    Verdict.REGRESSED: "compiles the program, and has **regressed**",
}


def fenced(text: str, language: str = "text") -> str:
    """A block that nothing in `text` can end early."""
    every = text.strip("\n").split("\n")
    lines = [line[:MAX_LINE_LENGTH] for line in every[:MAX_LINES]]
    if len(every) > MAX_LINES:
        lines.append("…")
    fence = backticks(text, 3)
    return "\n".join([fence + language, *lines, fence])


def inline(text: object) -> str:
    flat = " ".join(str(text).split())
    return f"{backticks(flat, 1)} {flat} {backticks(flat, 1)}" if "`" in flat else f"`{flat}`"


def report(
    headings: Sequence[tuple[str, str]],
    findings: Findings,
    answers: Mapping[str, str],
    files: Sequence[str],
) -> str:
    """Return the report as Markdown.

    `answers` are the texts for headings that only this compiler's template has.
    """
    outcome, program = findings.reduction.outcome, findings.reduction.program
    expected = "It should compile and run."
    if outcome.expected:
        expected = "It should compile and run, and give the values in `expected_N.npy`."
    if (found := outcome.measurement) and found.baseline:
        baseline = inline(found.baseline.toolchain)
        expected = f"Its {found.metric.in_words} should be about that on {baseline}."
    sections = {
        "expected": [expected],
        "actual": what_happened(outcome),
        "steps": [
            f"The program is attached as {inline(program.filename)}:",
            fenced(without_weights(program.text), program.handler.language.fence),
            "Run `bash repro.sh`, whose commands are:",
            fenced("\n".join(outcome.commands), "sh"),
            *_attachments(files),
        ],
        "component": [component(outcome)],
        "version": _versions(outcome, findings.bisection),
        "context": _context(findings),
    }
    parts = under_headings(headings, sections, answers)
    return "\n\n".join([*map(_duplicate_warning, findings.known), *parts]) + "\n"


def withheld_report(findings: Findings, files: Sequence[str]) -> str:
    """Return a report without messages or IR, which would quote the program that is held back."""
    outcome, bisection, privacy = findings.reduction.outcome, findings.bisection, findings.privacy
    assert privacy
    parts = [
        f"{_headline(outcome)}.",
        f"The reproducer is **held back** in `private/`, because {privacy.withheld}.",
    ]
    if stand_in := privacy.stand_in:
        parts += [
            "This is the program with made-up values. It was not shown to fail with them:",
            fenced(without_weights(stand_in.text), stand_in.handler.language.fence),
        ]
    if bisection:
        rows = (f"| {inline(each.toolchain)} | {each.verdict_label} |" for each in bisection.probes)
        parts.append("\n".join(["| Release | Result |", "|---|---|", *rows]))
    if not findings.blame:
        parts.append(_UNFINISHED)
    elif findings.blame.proved_pass:
        parts.append(f"The pass at fault is {inline(findings.blame.proved_pass)}.")
    return "\n\n".join([*parts, *_attachments(files)]) + "\n"


def _attachments(files: Sequence[str]) -> list[str]:
    sent = ", ".join(inline(name) for name in sorted(files) if "/" not in name)
    held = ", ".join(inline(name) for name in sorted(files) if "/" in name)
    return [
        f"The attached files are {sent}.",
        *([f"The flags also name {held}, which is **not attached**."] if held else []),
    ]


def under_headings(
    headings: Sequence[tuple[str, str]],
    sections: Mapping[str, Sequence[str]],
    answers: Mapping[str, str],
) -> list[str]:
    """The paragraphs of a report, in the order of the compiler's template."""
    parts: list[str] = []
    for role, title in headings:
        paragraphs = [answers[role]] if role in answers else sections[role]
        parts += [f"### {title}", *paragraphs] if title else paragraphs
    return parts


def _duplicate_warning(match: Match) -> str:
    links = "".join(f" <{url}>" for url in match.links.values())
    return (
        f"> **This may be a duplicate** of {inline(match.title)} ({inline(match.case)}), which is "
        f"{match.remedy}.{links}\n>\n" + "\n".join(f"> - {inline(each)}" for each in match.evidence)
    )


def component(outcome: Outcome) -> str:
    return "Runtime or compiler" if outcome.verdict == Verdict.RUNTIME_ERROR else "Compiler"


def _headline(outcome: Outcome) -> str:
    what = _WHAT_HAPPENS.get(outcome.verdict, f"gives the verdict **{outcome.verdict}**")
    return f"{inline(outcome.toolchain)} on {inline(outcome.backend)} {what}"


def what_happened(outcome: Outcome) -> list[str]:
    parts = [f"{_headline(outcome)}:", fenced("\n".join([outcome.message, *outcome.notes]))]
    if outcome.measurement:
        parts.append(f"That is {outcome.measurement.method}, on {inline(cpu_name())}.")
    if outcome.emulated:
        parts.append("This was seen with the GPU kernels **emulated** on a CPU, not on a device.")
    if outcome.log.strip():
        parts.append(fenced(outcome.log))
    return parts


def _cell(text: str) -> str:
    return inline(text).replace("|", "\\|")


def _versions(outcome: Outcome, bisection: Bisection | None) -> list[str]:
    if not bisection:
        return [f"Seen on {inline(outcome.toolchain)}. No other release has been tried yet."]
    rows = ["| Release | Result | Detail |", "|---|---|---|"]
    for probe in bisection.probes:
        detail = probe.message[:CELL_CHARACTERS]
        cell = _cell(detail) if detail.strip() else ""
        rows.append(f"| {_cell(probe.toolchain)} | {probe.verdict_label} | {cell} |")
    return [fenced(repr(bisection)), "\n".join(rows)]


def _context(findings: Findings) -> list[str]:
    reduction, blame = findings.reduction, findings.blame
    parts = []
    if reduction.nodes and reduction.nodes != reduction.nodes_before:
        parts.append(
            f"The program was cut down from {reduction.nodes_before} ops to {reduction.nodes}."
        )
    if not blame:
        return [*parts, _UNFINISHED]
    parts.append(fenced(repr(blame)))
    if blame.candidates and not blame.pass_name:
        parts.append("The candidates: " + ", ".join(map(inline, blame.candidates)))
    if blame.profile:
        parts += _profile(blame.profile, blame.outcome.toolchain, str(blame.good))
    if blame.rewrite_diff:
        parts += ["What that rewrite changed:", fenced(str(blame.rewrite_diff), "diff")]
    elif blame.diff:
        parts += ["What changed in the IR there:", fenced(str(blame.diff), "diff")]
    remarks = [*map(str, findings.tests), *findings.missing_tests]
    if remarks:
        parts += ["Regression tests:", fenced("\n".join(remarks))]
    return parts


def _profile(profile: Profile, bad: str, good: str) -> list[str]:
    parts = []
    if profile.passes:
        show = Metric.COMPILE_TIME.show
        rows = [f"| Pass | {inline(bad)} | {inline(good)} |", "|---|---|---|"]
        for each in profile.slowest_passes:
            rows.append(f"| {_cell(each.name)} | {show(each.bad)} | {show(each.good)} |")
        parts.append("\n".join(rows))
    for kernel in profile.kernels or ():
        parts.append(f"{inline(kernel.name)} on {inline(kernel.toolchain)}, and its inner loop:")
        parts += [fenced(kernel.configuration), fenced(kernel.inner_loop, "asm")]
    return parts


def backticks(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])
