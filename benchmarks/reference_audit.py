"""List where the compilers agree with each other against the kit's reference.

Usage: python benchmarks/reference_audit.py onnx|stablehlo [--no-others] [--refusals] [OPERATOR...]

Each program is run by the reference and by a compiler that is quick to ask. The other compilers
are asked only about a difference, and about one program of each operator and kind of variation.
"""

import argparse
import importlib
import signal
import warnings
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from dataclasses import dataclass
from multiprocessing import get_context

import kit
from kit.core.errors import Verdict
from kit.core.judging.compare import Judge
from kit.core.judging.reference import Reference
from kit.core.judging.rounding import Rounding
from kit.core.options import Options
from kit.core.values.arrays import Arrays

SECONDS_FOR_ONE = 10
AGREE, EXCUSED, DIFFER = "agree", "open or rounding", "differ"
NO_REFERENCE, NOT_RUN = "the reference refuses", "the compiler refuses"
AGAINST = "AGAINST THE REFERENCE"


@dataclass(frozen=True)
class Subject:
    operator: str
    variation: str  # its kind, such as an opset or an attribute's value
    name: str
    source: bytes
    inputs: Arrays


@dataclass(frozen=True)
class Finding:
    kind: str
    message: str = ""
    ours: Arrays = ()
    theirs: Arrays = ()


def compared(
    ours: Arrays, theirs: Arrays, rounding: Callable[[], Sequence[Rounding | None]]
) -> Finding:
    """Judge the compiler's outputs as `kit check` would, with the reference alone."""
    judgement = Judge(Reference(ours, ""), Options(), rounding).judge(theirs)
    if judgement.verdict == Verdict.WRONG:
        return Finding(DIFFER, judgement.message, ours, theirs)
    return Finding(AGREE if judgement.verdict == Verdict.OK else EXCUSED)


def _within_limits(examine: Callable[[Subject], Finding], subject: Subject) -> Finding:
    signal.setitimer(signal.ITIMER_PROF, SECONDS_FOR_ONE)  # CPU time, as the machine may be busy
    try:
        with warnings.catch_warnings(action="ignore"):
            return examine(subject)
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)


def examined(
    subjects: Iterable[Subject], examine: Callable[[Subject], Finding]
) -> Iterator[tuple[Subject, Finding]]:
    """One at a time in a child process, which a compiler may crash."""
    child = ProcessPoolExecutor(1, get_context("spawn"))
    for subject in subjects:
        try:
            yield subject, child.submit(_within_limits, examine, subject).result()
        except BrokenProcessPool:
            child = ProcessPoolExecutor(1, get_context("spawn"))
            yield subject, Finding(NOT_RUN)
    child.shutdown()


def sides_taken(program: kit.Program, finding: Finding, others: Sequence[str]) -> dict[str, str]:
    """By compiler, whose outputs it gives."""

    def matches(outputs: Arrays, expected: Arrays) -> bool:
        return compared(expected, outputs, lambda: [None] * len(expected)).kind == AGREE

    # With values and a tolerance given, the check spends nothing on a reference of its own.
    program, sides = program.replace(expected=list(finding.theirs)), {}
    for name in others:
        try:
            outputs = kit.check(program, name, timeout=60, rtol=1e-4).outputs
        except kit.KitError:
            continue
        if outputs and matches(outputs, finding.theirs):
            sides[name] = "compiler"
        elif outputs:
            sides[name] = "reference" if matches(outputs, finding.ours) else "neither"
    return sides


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("format", choices=("onnx", "stablehlo"))
    parser.add_argument("operators", nargs="*")
    parser.add_argument("--no-others", action="store_true", help="only list the differences")
    parser.add_argument("--refusals", action="store_true", help="also list what was not compared")
    arguments = parser.parse_intermixed_args()
    audit = importlib.import_module(f"reference_audit_{arguments.format}")

    counts, covered = Counter[str](), set()
    groups: dict[tuple[str, str], list[tuple[Subject, Finding]]] = defaultdict(list)
    for subject, finding in examined(audit.subjects(arguments.operators), audit.examine):
        counts[finding.kind] += 1
        if finding.kind in (AGREE, EXCUSED, DIFFER):
            covered.add(subject.operator)
        if finding.kind in (NO_REFERENCE, NOT_RUN) and arguments.refusals:
            print(f"{finding.kind}: {subject.operator}, {subject.variation}: {finding.message}")
        if finding.kind == DIFFER:
            groups[subject.operator, subject.variation].append((subject, finding))

    verdicts = Counter[str]()
    for (operator, variation), found in sorted(groups.items()):
        subject, finding = found[0]
        others = () if arguments.no_others else audit.OTHERS
        sides = sides_taken(audit.program(subject), finding, others)
        verdict = {
            (True, False): AGAINST,
            (False, True): "the compiler stands alone",
            (True, True): "the compilers are split",
            (False, False): "no other compiler takes a side" if others else DIFFER,
        }["compiler" in sides.values(), "reference" in sides.values()]
        verdicts[verdict] += 1
        print(
            f"{verdict}: {operator}, {variation} ({len(found)}, as {subject.name}): "
            f"{finding.message} {sides or ''}",
            flush=True,
        )
    print(f"{counts.total()} programs: {dict(counts)}")
    print(f"{len(groups)} kinds of difference: {dict(verdicts)}")
    missed = sorted(set(arguments.operators or audit.OPERATORS) - covered)
    print(f"{len(covered)} operators compared; not {' '.join(missed) or 'none'}")


if __name__ == "__main__":
    # The child must know these classes by the same module as the audits do.
    importlib.import_module("reference_audit").main()
