"""How often a comparison of run times errs while another process keeps the machine busy.

Usage: python benchmarks/noise.py. It compares a release with itself, and then a program with one
that does half of its work. Both go through the same check as `--metric run-time --good`.
"""

import subprocess
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from statistics import median

from measuring import empty_cache

import kit
from kit.analysis.check.check import run_check
from kit.compilers.registry import configure, select_one

RELEASE = "iree@3.14.0"
SAME_TRIALS, DOUBLE_TRIALS = 100, 20
# It comes and goes, and fills the caches, since a steady load would slow both sides alike.
BUSY = """
import random, time, numpy
data = numpy.ones(8_000_000)
while True:
    end = time.monotonic() + random.uniform(0.05, 1)
    while time.monotonic() < end:
        numpy.sin(data[:100_000]).sum() + data.sum()
    time.sleep(random.uniform(0, 0.2))
"""


def matmuls(batch: int) -> kit.Program:
    shape = f"float[{batch},128,128]"
    return kit.Program.from_onnx(
        f"""<ir_version: 8, opset_import: ["" : 17]>
        main ({shape} x, {shape} w) => ({shape} y) {{ y = MatMul (x, w) }}"""
    )


@contextmanager
def busy_process() -> Iterator[None]:
    with subprocess.Popen([sys.executable, "-c", BUSY]) as process:
        try:
            yield
        finally:
            process.kill()


def report(title: str, subject: kit.Program, baseline: kit.Program, trials: int) -> None:
    # The cache keeps the modules from trial to trial, and never a figure.
    setup = configure(select_one(RELEASE), None, {"metric": "run-time"}, cache=True)
    setup = replace(setup, baseline=(baseline, setup))
    outcomes = [run_check(subject, setup) for _ in range(trials)]
    measured = [outcome.measurement for outcome in outcomes if outcome.measurement]
    ratios = [each.ratio.value for each in measured if each.ratio]
    verdicts = Counter(str(outcome.verdict) for outcome in outcomes)
    print(
        f"{title}: {', '.join(f'{count} {verdict}' for verdict, count in verdicts.items())}; "
        f"ratios {min(ratios):.2f} to {max(ratios):.2f}, median {median(ratios):.2f}; "
        f"{median(each.samples for each in measured):g} pairs of samples in the median",
        flush=True,
    )


if __name__ == "__main__":
    with empty_cache(), busy_process():
        report("A release against itself", matmuls(4), matmuls(4), SAME_TRIALS)
        report("Twice the work", matmuls(8), matmuls(4), DOUBLE_TRIALS)
