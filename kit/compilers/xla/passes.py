"""Which of XLA's passes a compilation has, and which of them it can do without."""

import difflib
import re
from collections.abc import Sequence

from kit.compilers.xla.driver import Driver, Staged
from kit.compilers.xla.flags import DISABLED_PASSES, ONLY_PASSES, values_of, without
from kit.compilers.xla.tracing import compile_with_dumps
from kit.core.errors import Failure, UnknownOption
from kit.execution.job import Job

# Without one of these XLA may go on in silence, and give wrong results that are no bug of its own.
_NEEDED = re.compile(
    r"copy-insertion|layout-assignment|flatten-call-graph|float-normalization|sub-byte-size-setter"
    r"|fusion-wrapper|dynamic_padder|operand_upcaster|result_caster|_normalizer|bf16-normalization"
)
# By build. Its passes are nearly the same for every program, so one that ran once is known.
_seen: dict[str, set[str]] = {}


def optional_passes(driver: Driver, staged: Staged, flags: Sequence[str], job: Job) -> list[str]:
    names = compile_with_dumps(driver, staged, flags, job).passes
    _seen.setdefault(driver.environment.identity, set()).update(names)
    return [name for name in names if not _NEEDED.search(name)]


def require_known_passes(driver: Driver, staged: Staged, flags: Sequence[str], job: Job) -> None:
    """XLA accepts any name in a list of passes, so a slip would seem to clear a pass."""
    named = [*values_of(DISABLED_PASSES, flags), *values_of(ONLY_PASSES, flags)]
    seen = _seen.setdefault(driver.environment.identity, set())
    if seen.issuperset(named):
        return
    try:
        every = without(ONLY_PASSES, without(DISABLED_PASSES, flags))
        found = compile_with_dumps(driver, staged, every, job)
    except Failure:
        return  # compiling it will say why
    seen.update(found.passes, found.pipelines)
    # A file's name has an underscore where the pass's has a space.
    unknown = [name for name in named if name.replace(" ", "_") not in seen]
    if unknown and found.failure:
        job.note(
            f"{unknown[0]} may be no pass of this release; with every pass, it does not compile"
        )
    elif unknown:
        similar = difflib.get_close_matches(unknown[0], seen, 1)
        advice = f"; try {similar[0]}" if similar else ""
        raise UnknownOption(f"this release runs no pass {unknown[0]} on the CPU{advice}")
