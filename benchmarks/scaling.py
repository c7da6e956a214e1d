"""The kit's own time and memory when a program, or a trace, is ten times the size."""

import time
import tracemalloc
from collections.abc import Callable, Iterator

from measuring import Row, empty_cache

import kit
from kit.core.graph import Cut
from kit.formats.onnx.graph import OnnxGraph


def chain(nodes: int) -> Callable[[], object]:
    """Load, check, take apart and show an ONNX graph."""
    body = "\n".join(f"v{i + 1} = {('Neg', 'Abs')[i % 2]}(v{i})" for i in range(nodes))
    header = '<ir_version: 8, opset_import: ["" : 17]>'
    text = f"{header} main (float[4] v0) => (float[4] v{nodes}) {{\n{body}\n}}"

    def work() -> object:
        program = kit.Program.from_onnx(text)
        assert kit.check(program, backend="vmvx", cache=False).verdict == "ok"
        OnnxGraph(program.source).extract(Cut(range(nodes), ["v0"], [f"v{nodes}"]), {})
        return program._repr_html_()

    return work


def functions(count: int) -> Callable[[], object]:
    """Trace a module in which each function adds a snapshot, and search the trace."""
    function = (
        "func.func @f{}(%a: i32) -> i32 {{\n%0 = arith.subi %a, %a : i32\nreturn %0 : i32\n}}\n"
    )
    program = kit.Program.from_mlir("".join(map(function.format, range(count))))

    def work() -> object:
        trace = kit.trace(program, passes=["func.func(canonicalize)"], cache=False)
        assert len(trace) == count + 1
        return trace.vanishes("arith.subi")[0].diff()._repr_html_()

    return work


def cost(work: Callable[[], object]) -> tuple[float, int]:
    """CPU seconds of this process alone, without the compilers; and its peak of Python memory."""
    start = time.process_time()
    work()
    seconds = time.process_time() - start
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return seconds, peak


def tenfold() -> Iterator[Row]:
    with empty_cache():
        for what, make, size in (("nodes", chain, 50), ("snapshots", functions, 500)):
            make(2)()  # loads what is loaded once
            (t1, m1), (t10, m10) = cost(make(size)), cost(make(10 * size))
            work = f"{size} to {10 * size} {what}"
            yield Row(f"{work}, time", f"{t1:.2f} to {t10:.2f} CPU s", t10 / t1, at_most=12)
            yield Row(
                f"{work}, memory", f"{m1 / 1e6:.1f} to {m10 / 1e6:.1f} MB", m10 / m1, at_most=12
            )
