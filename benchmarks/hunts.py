"""The kit's own memory over a hunt of the whole conformance suite, and the cost of resuming it."""

from collections.abc import Iterator

import psutil
from measuring import Row, empty_cache, timed

import kit
from kit.compilers.registry import select


def whole_suite(output: str | None = None) -> Iterator[Row]:
    """On TVM, which is the quicker. The kit keeps the same of a check whatever the compiler."""
    newest, process, resident = str(select("tvm")[-1]), psutil.Process(), []

    def hunt() -> kit.Hunt:
        return kit.hunt(
            on=newest,
            output=output,
            on_result=lambda finding: resident.append(process.memory_info().rss / 1e6),
        )

    with empty_cache():
        first, _ = timed(hunt)
        checks = len(resident)
        again, _ = timed(hunt)
    early, peak = max(resident[: checks // 10]), max(resident)
    measured = f"{early:.0f} MB in the first tenth of {checks:,} checks; {peak:.0f} MB at most"
    yield Row("Hunt, peak memory against its start", measured, peak / early, at_most=1.25)
    measured = f"{again:.1f} s, {len(resident) - checks} checks done again; first {first:.0f} s"
    yield Row("The same hunt resumed, time", measured, again / first, at_most=0.05)
