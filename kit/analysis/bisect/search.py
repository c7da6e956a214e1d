"""Find the release that brought a failure, and the one that mended it."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Unpack

from kit.analysis.bisect.edges import Answer, coarse_to_fine, find_edge
from kit.analysis.check.check import measure
from kit.analysis.sweep import Sweep, require_recognised
from kit.compilers.registry import DEFAULT_BACKEND, FAMILIES, configure, select, select_one
from kit.core.display import Displayable
from kit.core.errors import KitError
from kit.core.options import Config, Options
from kit.core.outcome import Outcome
from kit.core.program import Program
from kit.core.progress import progress
from kit.core.toolchain import Toolchain
from kit.execution.parallel import gather


@dataclass(frozen=True, repr=False)
class Bisection(Displayable):
    probes: Sweep  # the evidence, oldest first
    failure: Outcome | None = None  # the one that was followed
    first_bad: str | None = None
    last_bad: str | None = None
    last_good: str | None = None  # the newest release that works before `first_bad`
    fixed_in: str | None = None
    predates_range: bool = False
    skipped: tuple[str, ...] = ()  # beside an edge, but untested or failing in another way

    def to_json(self) -> dict[str, Any]:
        edges = ("first_bad", "last_bad", "last_good", "fixed_in", "predates_range", "skipped")
        return {
            **{name: getattr(self, name) for name in edges},
            "verdict": self.failure and self.failure.verdict,
            "signature": self.failure and self.failure.signature,
            "emulated": any(probe.emulated for probe in self.probes),
            "summary": repr(self),
            "probes": self.probes.to_json(),
        }

    def __repr__(self) -> str:
        if not self.failure:
            silent = f" ({len(self.skipped)} of them untested)" if self.skipped else ""
            return f"None of the {len(self.probes)} releases tried fails{silent}."
        older = ", the oldest release tried" if self.predates_range else ""
        fixed = f"fixed in {self.fixed_in}" if self.fixed_in else "no later release tried works"
        text = f"First bad: {self.first_bad}{older}; {fixed}."
        if self.skipped:
            text += f" The true edge may be in {', '.join(self.skipped)}, which said nothing of it."
        return text + " The GPU was emulated." * self.failure.emulated


def bisect(
    program: Program,
    on: str | Iterable[str] | None = None,
    backend: str = DEFAULT_BACKEND,
    *,
    bad: str | None = None,
    cache: bool = True,
    **options: Unpack[Options],
) -> Bisection:
    """Follow the failure of `bad`, or else the newest one, through the releases in `on`.

    A single toolchain, or none, stands for every release of its compiler.
    """
    anchor = select_one(bad) if bad else None
    default = (
        anchor.compiler
        if anchor
        else next(name for name, family in FAMILIES.items() if program.format in family.formats)
    )
    toolchains = select(on or default)
    if len(toolchains) == 1:
        toolchains += select(toolchains[0].compiler)
    toolchains += [anchor] if anchor else []
    if len({toolchain.compiler for toolchain in toolchains}) > 1:
        raise KitError("Releases of different compilers have no order. Bisect one at a time.")
    config = configure(toolchains[0], backend, options)
    result = bisect_releases(program, toolchains, config, anchor, cache)
    require_recognised(list(result.probes))
    if anchor and not result.failure:
        raise KitError(f"--bad needs a release that fails, and this is {result.probes[0]!r}")
    return result


def bisect_releases(
    program: Program,
    toolchains: Iterable[Toolchain],
    config: Config,
    bad: Toolchain | None,
    cache: bool,
) -> Bisection:
    ordered = sorted(set(toolchains), key=lambda toolchain: toolchain.order)
    with progress("Bisecting") as report:

        def probe(position: int) -> Outcome:
            report(str(ordered[position]))
            return measure(program, ordered[position], config, cache)

        return search_history(len(ordered), probe, ordered.index(bad) if bad else None)


def search_history(count: int, measure_at: Callable[[int], Outcome], bad: int | None) -> Bisection:
    """It takes the releases with this failure to be one stretch, bar those it steps round."""
    seen: dict[int, Outcome] = {}

    def outcome(position: int) -> Outcome:
        if position not in seen:
            seen[position] = measure_at(position)
        return seen[position]

    def probes() -> Sweep:
        return Sweep(seen[position] for position in sorted(seen))

    def last_where(start: int, holds: Callable[[Outcome], Answer], step: int) -> tuple[int, int]:
        """From `start`, by `step`: the last position that holds and the first that does not."""
        distance = count - start if step > 0 else start + 1
        ahead = (
            (abs(p - start), holds(o)) for p, o in seen.copy().items() if (p - start) * step > 0
        )
        known = sorted((d, answer) for d, answer in ahead if answer is not None)
        high = next((d for d, answer in known if not answer), distance)
        low = max([0, *(d for d, _ in known if d < high)])

        def ended(offsets: Sequence[int]) -> list[Answer]:
            answers = (holds(outcome(start + step * offset)) for offset in offsets)
            return [None if answer is None else not answer for answer in answers]

        low, high = find_edge(low, high, ended)
        return start + step * low, start + step * high

    order = coarse_to_fine(count) if bad is None else [bad]
    anchor = next((position for position in order if outcome(position).verdict.failed), None)
    if anchor is None:
        silent = (o.toolchain for o in probes() if o.verdict == "untested")
        return Bisection(probes(), skipped=tuple(silent))
    if bad is None:
        anchor, _ = last_where(
            anchor, lambda o: None if o.verdict == "untested" else o.verdict.failed, 1
        )
    failure = seen[anchor]
    edges = [partial(last_where, anchor, failure._recurs_in, step) for step in (-1, 1)]
    (first, before), (last, after) = gather(edges)
    names = {position: found.toolchain for position, found in seen.items()}
    skipped = tuple(names[p] for p in (*range(before + 1, first), *range(last + 1, after)))
    return Bisection(
        probes(),
        failure,
        names[first],
        names[last],
        names.get(before),
        names.get(after),
        first == 0,
        skipped,
    )
