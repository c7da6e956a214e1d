"""`report.md`, under the headings of the compiler's own bug template."""

import re
from collections.abc import Sequence

from kit.analysis.bisect.search import Bisection
from kit.analysis.blame.search import Blame
from kit.analysis.reduce.result import Reduction
from kit.ir.weights import without_weights

MAX_LINES, MAX_LINE_LENGTH = 60, 400


def fenced(text: str, language: str = "text") -> str:
    """A block that nothing in `text` can end early."""
    every = text.strip("\n").split("\n")
    lines = [line[:MAX_LINE_LENGTH] for line in every[:MAX_LINES]] + ["…"] * (
        len(every) > MAX_LINES
    )
    fence = _backticks(text, 3)
    return "\n".join([fence + language, *lines, fence])


def inline(text: object) -> str:
    flat = " ".join(str(text).split())
    return f"{_backticks(flat, 1)} {flat} {_backticks(flat, 1)}" if "`" in flat else f"`{flat}`"


def _backticks(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])


def report(
    headings: Sequence[tuple[str, str]], reduction: Reduction, bisection: Bisection, blame: Blame
) -> str:
    outcome, program = reduction.outcome, reduction.program
    what = [
        f"{inline(outcome.toolchain)} on {inline(outcome.backend)} gives **{outcome.verdict}**:"
    ]
    what.append(fenced("\n".join([outcome.message, *outcome.notes])))
    if outcome.emulated:
        what.append("This was seen with the GPU kernels **emulated** on a CPU, not on a device.")
    if outcome.log.strip():
        what.append(fenced(outcome.log))
    rows = [
        f"| {inline(o.toolchain)} | {o.verdict}{' (emulated)' * o.emulated} |"
        for o in bisection.probes
    ]
    context = [fenced(repr(reduction)), fenced(repr(blame))]
    if blame.diff:
        context.append(fenced(str(blame.diff), "diff"))
    sections = {
        "expected": [
            "It compiles and runs" + ", and gives `expected_N.npy`." * bool(outcome.expected)
        ],
        "actual": what,
        "steps": [
            f"The program is attached as {inline(program._filename)}:",
            fenced(
                without_weights(program.text),
                program._language if program.format != "onnx" else "text",
            ),
            "Run `bash repro.sh`, whose commands are:",
            fenced("\n".join(outcome.commands), "sh"),
        ],
        "component": ["Runtime or compiler" if outcome.verdict == "runtime-error" else "Compiler"],
        "version": [
            f"For the reduced program: {inline(bisection)}",
            "\n".join(["| Release | Verdict |", "|---|---|", *rows]),
        ],
        "context": context,
    }
    return (
        "\n\n".join(part for role, title in headings for part in (f"### {title}", *sections[role]))
        + "\n"
    )
