"""Find a way of compiling a program that gets it right."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from kit.analysis.bisect.search import bisect_releases
from kit.analysis.check.check import measure
from kit.compilers.registry import FAMILIES, select, select_one
from kit.core.errors import KitError
from kit.core.options import Config
from kit.core.outcome import Outcome
from kit.core.program import Program
from kit.core.toolchain import Toolchain


@dataclass(frozen=True)
class Setup:
    """A toolchain with a config: everything that `check` needs besides the program."""

    toolchain: Toolchain
    config: Config
    cache: bool = True
    difference: str = ""  # from the failing setup, if that is something other than the release

    def check(self, program: Program) -> Outcome:
        return measure(program, self.toolchain, self.config, self.cache)

    def __str__(self) -> str:
        return (
            f"{self.toolchain} with {self.difference}" if self.difference else str(self.toolchain)
        )


def named_witness(program: Program, bad: Setup, failure: Outcome, name: str) -> Setup:
    good = replace(bad, toolchain=select_one(name))
    outcome = good.check(program)
    if failure._recurs_in(outcome) is not False:
        raise KitError(f"--good needs a toolchain that works, and this is {outcome!r}")
    return good


def find_witness(
    program: Program, bad: Setup, failure: Outcome, nearest: bool = True
) -> Setup | None:
    """The nearest release that works, else this release with other options, else None."""
    releases = select(bad.toolchain.compiler)
    newest = replace(bad, toolchain=releases[-1])
    if not nearest and failure._recurs_in(newest.check(program)) is False:
        return newest
    history = bisect_releases(
        program, [*releases, bad.toolchain], bad.config, bad.toolchain, bad.cache
    )
    sides = [select_one(name) for name in (history.fixed_in, history.last_good) if name]
    if sides:
        ordered = sorted({*releases, bad.toolchain}, key=lambda toolchain: toolchain.order)
        here = ordered.index(bad.toolchain)
        return replace(bad, toolchain=min(sides, key=lambda t: abs(ordered.index(t) - here)))
    return next(
        (s for s in _other_options(bad) if failure._recurs_in(s.check(program)) is False), None
    )


def _other_options(bad: Setup) -> Iterator[Setup]:
    config = bad.config
    plain = Config(rtol=config.rtol, atol=config.atol, repeat=config.repeat, timeout=config.timeout)
    for backend in ("llvm-cpu", "vmvx"):
        if backend != config.backend and backend in FAMILIES[bad.toolchain.compiler].backends:
            yield replace(
                bad, config=replace(plain, backend=backend), difference=f"backend {backend}"
            )
    gentle = replace(plain, backend=config.backend, opt_level="O0", data_tiling="off")
    yield replace(bad, config=gentle, difference="no flags, O0 and no data tiling")
