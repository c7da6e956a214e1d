"""Measure `kit known` on variants of every case, with that case among the known ones and without.

Usage: python benchmarks/known.py [CASE...]
"""

import sys
from collections import Counter
from collections.abc import Iterable

from case_variants import buried, renamed, resized

import kit
from kit.core.progress import reporting_to


def first_with_the_bug(case: kit.Case, programs: Iterable[kit.Program]) -> kit.Program | None:
    """It fails as the case does, and no longer on the release that fixed the case."""
    for program in programs:
        try:
            if kit.check(program, case.affected, **case.options()).verdict != case.failure:
                continue
            # Some cases need another spelling of their source on the fixed release.
            fixed = case.fixed if case.source(case.fixed) == case.source() else None
            if fixed and kit.check(program, fixed, **case.options(fixed)).verdict.failed:
                continue
        except kit.KitError:
            continue
        return program
    return None


def measure(case: kit.Case, tally: Counter[tuple[str, str]]) -> None:
    cases = kit.list_cases()
    report = case.links.get("report", case.name)
    same_bug = {each.name for each in cases if each.links.get("report", each.name) == report}
    others = [each for each in cases if each.name not in same_bug]
    original = kit.check(case.program(), case.affected, **case.options())
    parts = case.program(), original.inputs, original.expected
    kinds = {
        "other names": renamed(*parts),
        "other sizes": resized(case, original.inputs),
        "buried": buried(*parts),
    }
    for kind, programs in kinds.items():
        if not (program := first_with_the_bug(case, programs)):
            print(f"{case.name}, {kind}: no variant keeps the bug", flush=True)
            continue
        found = kit.known(program, case.affected, **case.options())
        false = kit.known(program, case.affected, cases=others, **case.options())
        is_right = bool(found) and found[0].case in same_bug
        for row in (kind, "all"):
            tally.update({(row, "tried"): 1, (row, "right"): is_right, (row, "false"): bool(false)})
        if not is_right:
            print(f"{case.name}, {kind}: first is {found[0].case if found else None}", flush=True)
        if false:
            print(f"{case.name}, {kind}: left out, it matches {false[0].case}", flush=True)


if __name__ == "__main__":
    tally: Counter[tuple[str, str]] = Counter()
    with reporting_to(lambda text: None):
        for case in map(kit.Case, sys.argv[1:]) if sys.argv[1:] else kit.list_cases():
            measure(case, tally)
    print("| Variant | Tried | Right case first | False match when it is left out |")
    print("|---|---|---|---|")
    for row in ("other names", "other sizes", "buried", "all"):
        print(f"| {row} | {tally[row, 'tried']} | {tally[row, 'right']} | {tally[row, 'false']} |")
