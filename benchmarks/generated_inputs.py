"""Measure how many of the cases' silent ONNX bugs are found with no inputs and no expected values.

Usage: python benchmarks/generated_inputs.py [CASE...]
"""

import sys

import kit
from kit.cases.case import list_cases


def verdict_without_values(case: kit.Case, on: str) -> kit.Outcome | str:
    program = case.program(on)
    try:
        bare = kit.Program(program.format, program.source)
        return kit.check(bare, on=on, cache=False, **case.options(on))
    except kit.KitError as error:
        return str(error)


def main(names: list[str]) -> None:
    cases = [kit.Case(name) for name in names] or list_cases()
    silent = [each for each in cases if each.failure == "wrong" and each.program().format == "onnx"]
    found = 0
    for case in silent:
        outcome = verdict_without_values(case, str(case.affected))
        if isinstance(outcome, kit.Outcome) and outcome.verdict == "wrong":
            found += 1
            print(f"found   {case.name}: with {outcome.input_set}, by {outcome.confirmed_by}")
        else:
            print(f"MISSED  {case.name}: {outcome!r}")
        if (
            case.fixed
            and getattr(fixed := verdict_without_values(case, case.fixed), "verdict", "") != "ok"
        ):
            print(f"  but on the release with the fix: {fixed!r}")
    print(f"Found {found} of {len(silent)}.")


if __name__ == "__main__":
    main(sys.argv[1:])
