"""Measure with IREE's own tools, and read what they print."""

import csv
import re
from collections.abc import Callable, Sequence
from pathlib import Path

from kit.compilers.iree.diagnostics import require_success, runtime_failure
from kit.compilers.iree.tools import Tools
from kit.compilers.measuring import REPETITION_SECONDS, REPETITIONS, Meter
from kit.core.errors import Untested
from kit.execution.job import COMPILER, RUNTIME, Job
from kit.execution.process import Finished

BENCHMARK = "iree-benchmark-module"
# On one thread a busy machine changes the time least, and so does the number of its cores.
ONE_THREAD = "--device=local-sync"
_SECONDS_IN = {"ns": 1e-9, "us": 1e-6, "ms": 1e-3, "s": 1.0}
_PEAK = re.compile(r"(\d+)B peak")


def run_time(tools: Tools, job: Job, call: Sequence[str]) -> Meter:
    """Return a meter of the time that one call takes.

    `call` holds the flags for the device, the module, the function and its inputs.
    """
    is_on_cpu = ONE_THREAD in call
    column, field = ("cpu_time", 4) if is_on_cpu else ("real_time", 3)
    arguments = [
        *call,
        f"--benchmark_min_time={REPETITION_SECONDS}s",
        f"--benchmark_repetitions={REPETITIONS}",
        "--benchmark_format=csv",
        "--time_unit=ms",
    ]
    run = _recorded(tools, job, BENCHMARK, arguments)
    return Meter(
        lambda: _best_time(run().stdout, column),
        f"{'CPU time on one thread' if is_on_cpu else 'real time'}, by {BENCHMARK}",
        read_with=f"awk -F, '/real_time\",/ {{ print ${field} / 1000 }}' | sort -g | head -n 1",
    )


def memory(tools: Tools, job: Job, call: Sequence[str]) -> Meter:
    run = _recorded(tools, job, "iree-run-module", [*call, "--output=", "--print_statistics"])

    def sample() -> float:
        finished = run()
        if not (peaks := _PEAK.findall(finished.stdout + finished.stderr)):
            raise Untested("this build of the runtime keeps no statistics of its allocator")
        return sum(map(int, peaks))

    return Meter(
        sample,
        "the peak of the device's allocator, by iree-run-module",
        read_with="awk '/B peak/ { sum += $2 } END { print sum }'",
    )


def compile_time(tools: Tools, job: Job, arguments: Sequence[str | Path]) -> Meter:
    """Return a meter of the time that iree-compile takes with these arguments."""
    job.record(["bash", "-c", 'time -p "$@"', "bash", "iree-compile", *arguments])
    timed: list[str | Path] = ["bash", "-c", 'time -p "$@"', "bash", tools.tool("iree-compile")]

    def sample() -> float:
        finished = job.execute(COMPILER, [*timed, *arguments], environment={"LC_ALL": "C"})
        require_success(finished)
        return sum(map(float, re.findall(r"^(?:user|sys) ([\d.]+)$", finished.stderr, re.M)))

    return Meter(
        sample,
        "CPU time of iree-compile, over all its threads",
        read_with="awk '/^(user|sys) / { sum += $2 } END { print sum }'",
    )


def size(job: Job, module: Path) -> Meter:
    job.record(["wc", "-c", module])
    return Meter(
        lambda: module.stat().st_size,
        "the size of the .vmfb file",
        is_exact=True,
        read_with="awk '{ print $1 }'",
    )


def _recorded(
    tools: Tools, job: Job, tool: str, arguments: Sequence[str]
) -> Callable[[], Finished]:
    command: list[str | Path] = [tools.tool(tool), *arguments]
    job.record([tool, *arguments])

    def run() -> Finished:
        finished = job.execute(RUNTIME, command)
        if not finished.ok:
            raise runtime_failure(finished)
        return finished

    return run


def _best_time(printed: str, column: str) -> float:
    """Return the least time in the benchmark's table.

    The rows of the mean and the other aggregates have a suffix on their name.
    """
    table = printed[max(0, printed.find("name,iterations,")) :].splitlines()
    rows = [row for row in csv.DictReader(table) if (row.get("name") or "").endswith("real_time")]
    if not rows or not all(row[column] for row in rows):
        raise Untested(f"{BENCHMARK} printed no time")
    return min(float(row[column]) * _SECONDS_IN[row["time_unit"]] for row in rows)
