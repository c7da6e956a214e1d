"""Say where the time of a compilation goes, and that of the dispatches which it makes."""

import functools
import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path

from kit.compilers.iree import meters
from kit.compilers.iree.decisions import decisions
from kit.compilers.iree.diagnostics import require_success
from kit.compilers.iree.releases import backend_of
from kit.compilers.iree.tools import Tools
from kit.compilers.measuring import Kernel
from kit.execution.job import COMPILER, Job
from kit.ir.assembly import functions_in

_TIMING_ROW = re.compile(r"^ +([\d.]+) \( *[\d.]+%\)  ( *)(\S.*)$", re.M)
_NOT_A_PASS = re.compile(r"Pipeline$|^Pipeline Collection|^Total$|^Rest$|^root$")
_EXPORT = re.compile(r"hal\.executable\.export public @\"?([^\s\"]+)")
_BENCHMARK_FUNCTION = re.compile(r"util\.func public @\"?([^\s\"(]+)\"?\(%arg0: i32\)")
_CONFIGURED_OP = re.compile(r"= \"?([a-z_]+\.[\w.]+).*lowering_config")


def pass_times(command: Sequence[str | Path], job: Job) -> dict[str, float]:
    """`command` is an iree-compile. A pipeline's own time counts for the pass that runs it."""
    report = job.folder / "timing.txt"  # a tool's standard error is only kept in part
    redirected: list[str | Path] = ["sh", "-c", 'exec "$@" 2>"$0"', report, *command]
    timing = ["--mlir-timing", "--mlir-timing-display=tree", "--mlir-disable-threading"]
    require_success(job.execute(COMPILER, [*redirected, *timing]))
    times: dict[str, float] = defaultdict(float)
    enclosing: list[tuple[int, str]] = []
    for seconds, indent, name in _TIMING_ROW.findall(report.read_text(errors="replace")):
        if _NOT_A_PASS.search(name):
            continue
        while enclosing and enclosing[-1][0] >= len(indent):
            enclosing.pop()
        times[name] += float(seconds)
        if enclosing:
            times[enclosing[-1][1]] -= float(seconds)
        enclosing.append((len(indent), name))
    return {name: max(0.0, seconds) for name, seconds in times.items()}


def compiled_kernels(tools: Tools, command: Sequence[str | Path], job: Job) -> list[Kernel]:
    """IREE writes a benchmark for each dispatch whose sizes are static."""
    folder = job.folder / "executables"
    dumping = f"--iree-hal-dump-executable-files-to={folder}"
    require_success(job.execute(COMPILER, [*command, dumping]))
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
            sample = _sampler(tools, benchmarks[0], name, job) if benchmarks and is_on_cpu else None
            kernels.append(Kernel(name, _configuration(ir), assembly.get(name, ""), sample))
    return kernels


def _configuration(ir: str) -> str:
    ops = ", ".join(dict.fromkeys(_CONFIGURED_OP.findall(ir)))
    return "\n".join(
        f"{key}: {value}" for key, value in {"ops": ops, **decisions(ir)}.items() if value
    )


def _sampler(tools: Tools, source: Path, name: str, job: Job) -> Callable[[], float] | None:
    functions = _BENCHMARK_FUNCTION.findall(source.read_text(errors="replace"))
    if not (function := next((each for each in functions if name in each), None)):
        return None

    @functools.cache
    def compiled() -> Callable[[], float]:
        module = source.with_suffix(".vmfb")
        require_success(job.execute(COMPILER, [tools.tool("iree-compile"), source, "-o", module]))
        call = [meters.ONE_THREAD, f"--module={module}", f"--function={function}", "--input=1"]
        return meters.run_time(tools, job, call).sample

    return lambda: compiled()()


def _is_of(benchmark: Path, executable: str) -> bool:
    return benchmark.name.startswith(f"{executable}_")


def _by_number(path: Path) -> list[int]:
    return [int(digits) for digits in re.findall(r"\d+", path.stem)]
