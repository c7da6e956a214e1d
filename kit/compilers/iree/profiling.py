"""Say where the time of a compilation goes, and that of the dispatches which it makes."""

import functools
import re
import sys
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path

from kit.compilers.iree import meters
from kit.compilers.iree.decisions import decisions
from kit.compilers.iree.diagnostics import require_success
from kit.compilers.iree.dumps import parse_header
from kit.compilers.iree.frontend import ELIDE_WEIGHTS
from kit.compilers.iree.releases import backend_of
from kit.compilers.iree.tools import Tools
from kit.compilers.measuring import Kernel
from kit.execution.job import COMPILER, Job
from kit.ir.assembly import functions_in

_BANNERS = (
    "--mlir-print-ir-before-all",
    "--mlir-print-ir-after-all",
    "--mlir-print-skip-regions",
    "--mlir-print-local-scope",
    "--mlir-disable-threading",
)
_OUTSIDE = "(outside any pass)"
_EXPORT = re.compile(r"hal\.executable\.export public @\"?([^\s\"]+)")
_BENCHMARK_FUNCTION = re.compile(r"util\.func public @\"?([^\s\"(]+)\"?\(%arg0: i32\)")
_CONFIGURED_OP = re.compile(r"= \"?([a-z_]+\.[\w.]+).*lowering_config")


def pass_times(tools: Tools, mlir: Path, flags: Sequence[str], job: Job) -> dict[str, float]:
    log = job.folder / "banners.log"
    stopwatch: list[str | Path] = [sys.executable, "-I", Path(__file__).with_name("stopwatch.py")]
    command = _command(tools, mlir, [*flags, *_BANNERS, *ELIDE_WEIGHTS], job.folder / "model.vmfb")
    require_success(job.execute(COMPILER, [*stopwatch, log, *command]))
    times: dict[str, float] = defaultdict(float)
    running = [_OUTSIDE]
    for line in log.read_text(errors="replace").splitlines():
        seconds, _, banner = line.partition(" ")
        if not (header := parse_header(banner)):
            continue
        times[running[-1]] += float(seconds)
        if header.before:
            running.append(header.name or _OUTSIDE)
        elif len(running) > 1:
            running.pop()
    return dict(times)


def compiled_kernels(tools: Tools, mlir: Path, flags: Sequence[str], job: Job) -> list[Kernel]:
    """Compile the program, and return its kernels.

    IREE writes a benchmark for each dispatch whose sizes are static.
    """
    folder = job.folder / "executables"
    dumping = f"--iree-hal-dump-executable-files-to={folder}"
    require_success(
        job.execute(COMPILER, _command(tools, mlir, [*flags, dumping], job.folder / "model.vmfb"))
    )
    assembly: dict[str, str] = {}
    for listing in (*folder.glob("*.s"), *folder.glob("*.rocmasm")):
        assembly |= functions_in(listing.read_text(errors="replace"))
    is_on_cpu = backend_of(job.options).driver.startswith("local")
    kernels = []
    for configured in sorted(folder.glob("configured_*.mlir"), key=_by_number):
        ir = configured.read_text(errors="replace")
        stem = configured.stem.removeprefix("configured_")
        benchmarks = [path for path in folder.glob("*_benchmark.mlir") if _is_of(path, stem)]
        for name in dict.fromkeys(_EXPORT.findall(ir)):
            sample = None
            if benchmarks and is_on_cpu:
                sample = _sampler(tools, benchmarks[0], flags, name, job)
            kernels.append(Kernel(name, _configuration(ir), assembly.get(name, ""), sample))
    return kernels


def _configuration(ir: str) -> str:
    ops = ", ".join(dict.fromkeys(_CONFIGURED_OP.findall(ir)))
    return "\n".join(
        f"{key}: {value}" for key, value in {"ops": ops, **decisions(ir)}.items() if value
    )


def _sampler(
    tools: Tools, source: Path, flags: Sequence[str], name: str, job: Job
) -> Callable[[], float] | None:
    functions = _BENCHMARK_FUNCTION.findall(source.read_text(errors="replace"))
    if not (function := next((each for each in functions if name in each), None)):
        return None

    @functools.cache
    def compiled() -> Callable[[], float]:
        module = source.with_suffix(".vmfb")
        # From the start, the dispatch would be simplified again and lose its tile sizes.
        resumed = [*flags, "--compile-from=executable-configurations"]
        require_success(job.execute(COMPILER, _command(tools, source, resumed, module)))
        call = [
            meters.ONE_THREAD,
            f"--module={module}",
            f"--benchmark_filter={re.escape(function)}/",
        ]
        return meters.run_time(tools, job, call).sample

    return lambda: compiled()()


def _command(tools: Tools, mlir: Path, flags: Sequence[str], module: Path) -> list[str | Path]:
    return [tools.tool("iree-compile"), mlir, *flags, "-o", module]


def _is_of(benchmark: Path, executable: str) -> bool:
    return benchmark.name.startswith(f"{executable}_")


def _by_number(path: Path) -> list[int]:
    return [int(digits) for digits in re.findall(r"\d+", path.stem)]
