"""Hunt generated programs on old releases for an hour, and list the cases that turn up again.

    python benchmarks/refind.py FOLDER [--seed N] [--minutes M]

The hunts are told nothing of the cases. Afterwards `kit.known` says which failure is which case,
and that takes further time. With `--minutes 0`, only that is done, for the hunts in FOLDER.
"""

import argparse
import contextlib
import json
from pathlib import Path

import kit
from kit.cases.known.resemblance import resemblance
from kit.core.progress import reporting_to
from kit.execution.budget import OutOfTime, time_budget
from kit.hunts.sorting import symptoms_of

# Each with its share of the time. A check on IREE takes the longest.
HUNTS = {
    "onnxruntime": (["onnxruntime@1.20.1"], 0.2),
    "tvm": (["tvm@0.25.0"], 0.3),
    "iree": (["iree@3.0.0", "iree@3.8.0"], 0.5),
}
TRIES_FOR_A_CASE = 6
MINUTES_FOR_A_TRY = 1.5


def refound(hunt: kit.Hunt) -> dict[str, kit.Finding]:
    """By case, the earliest failure that `kit.known` takes for it, of the first few that may be."""
    cases = [case for case in kit.list_cases() if not case.metric]
    tries = dict.fromkeys((case.name for case in cases), 0)
    found: dict[str, kit.Finding] = {}
    for finding in sorted(hunt.unsorted, key=lambda finding: finding.found_after or 0):
        program = finding.program()
        symptoms = symptoms_of(finding, program)
        open_cases = (c for c in cases if c.name not in found and tries[c.name] < TRIES_FOR_A_CASE)
        if not (likely := [case.name for case in open_cases if resemblance(symptoms, case)]):
            continue
        for name in likely:
            tries[name] += 1
        with contextlib.suppress(OutOfTime, kit.KitError), time_budget(MINUTES_FOR_A_TRY):
            for match in kit.known(program, finding.toolchain, **finding.options)[:1]:
                found.setdefault(match.case, finding)
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--minutes", type=float, default=60)
    parser.add_argument("--only", choices=list(HUNTS), action="append", help="one of the hunts")
    arguments = parser.parse_args()
    chosen = {name: HUNTS[name] for name in arguments.only or HUNTS}
    with reporting_to(lambda text: None):
        for name, (releases, share) in chosen.items() if arguments.minutes else ():
            request = {"seed": arguments.seed, "minutes": share * arguments.minutes}
            kit.hunt(
                on=releases,
                suite="generated",
                triage=False,
                output=arguments.folder / name,
                **request,
            )
        for name in chosen:
            hunt = kit.Hunt.open(arguments.folder / name)
            programs = len({finding.name for finding in hunt})
            print(f"{name}: {programs} programs, {len(hunt)} checks, {len(hunt.unsorted)} failures")
            for case, finding in refound(hunt).items():
                row = {"case": case, "seconds": finding.found_after, "program": finding.name}
                print(json.dumps({**row, "toolchain": finding.toolchain}), flush=True)


if __name__ == "__main__":
    main()
