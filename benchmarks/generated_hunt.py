"""How many generated programs a hunt judges in an hour, and whether its memory grows.

Usage: python benchmarks/generated_hunt.py FOLDER [--minutes M] [--no-triage], with a new FOLDER.
"""

import argparse
import time

import psutil

import kit
from kit.core.progress import reporting_to

RELEASE = "iree@3.14.0"
TARGET_PER_HOUR = 3000
MEGABYTE = 1024**2


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    parser.add_argument("--minutes", type=float, default=10)
    parser.add_argument("--triage", action=argparse.BooleanOptionalAction, default=True)
    arguments = parser.parse_args()
    resident: list[int] = []
    started = time.monotonic()
    with reporting_to(lambda text: None):
        hunt = kit.hunt(
            on=RELEASE,
            suite="generated",
            output=arguments.folder,
            minutes=arguments.minutes,
            triage=arguments.triage,
            on_result=lambda finding: resident.append(psutil.Process().memory_info().rss),
        )
    seconds = time.monotonic() - started
    per_hour = len(resident) * 3600 / seconds
    early, peak = max(resident[: len(resident) // 10 + 1]), max(resident)
    print(f"{len(resident)} programs and {len(hunt.bugs)} distinct bugs in {seconds:.0f} s")
    print(f"{per_hour:.0f} an hour: {per_hour / TARGET_PER_HOUR:.2f} times the target")
    print(f"Memory: {early // MEGABYTE} MB in the first tenth, {peak // MEGABYTE} MB at most")


if __name__ == "__main__":
    main()
