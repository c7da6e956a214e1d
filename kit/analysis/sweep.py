"""Check one program on many releases and backends."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor
from typing import TYPE_CHECKING, Any, Unpack

from kit.analysis.check.tasks import Errand, dispatched
from kit.compilers.registry import DEFAULT_BACKEND, DEFAULT_TOOLCHAIN, configure, select, select_one
from kit.core.display import Displayable
from kit.core.errors import KitError, Verdict
from kit.core.options import Config, Options
from kit.core.outcome import Outcome
from kit.core.program import Program
from kit.core.progress import progress
from kit.core.toolchain import Toolchain

if TYPE_CHECKING:
    import pandas

Request = tuple[Program, Toolchain, Config]
OnResult = Callable[[Outcome], None] | None
_COLUMNS = ("toolchain", "backend", "verdict", "signature", "emulated", "message", "seconds")


class Sweep(Displayable):
    """Outcomes in the order asked for. Index by position, toolchain, or (toolchain, backend)."""

    def __init__(self, outcomes: Iterable[Outcome]) -> None:
        self._outcomes = tuple(outcomes)

    def __iter__(self) -> Iterator[Outcome]:
        return iter(self._outcomes)

    def __len__(self) -> int:
        return len(self._outcomes)

    def __getitem__(self, key: int | str | tuple[str, str]) -> Outcome:
        if isinstance(key, int):
            return self._outcomes[key]
        name, backend = (key, None) if isinstance(key, str) else key
        toolchain = str(select_one(name))
        found = [o for o in self if o.toolchain == toolchain and backend in (None, o.backend)]
        if len(found) != 1:
            raise KeyError(f"{len(found)} outcomes match {key!r}; index by (toolchain, backend)")
        return found[0]

    def verdicts(self, backend: str | None = None) -> dict[str, Verdict]:
        """The verdict by toolchain. Name the backend if the sweep has several."""
        if backend is None and len({outcome.backend for outcome in self}) > 1:
            raise KitError("This sweep has several backends. Name one: verdicts('llvm-cpu').")
        return {o.toolchain: o.verdict for o in self if backend in (None, o.backend)}

    @property
    def frame(self) -> "pandas.DataFrame":
        import pandas

        frame = pandas.DataFrame(self.to_json(), columns=list(_COLUMNS))
        return frame.assign(verdict=[str(outcome.verdict) for outcome in self])

    def to_json(self) -> list[dict[str, Any]]:
        return [outcome.to_json() for outcome in self]

    def __repr__(self) -> str:
        return "\n".join(map(repr, self))


def sweep(
    program: Program,
    on: str | Iterable[str] = DEFAULT_TOOLCHAIN,
    backend: str | Iterable[str] = DEFAULT_BACKEND,
    *,
    cache: bool = True,
    on_result: OnResult = None,
    executor: Executor | None = None,
    **options: Unpack[Options],
) -> Sweep:
    """Check on every core, or on `executor`. `on_result` gets each outcome once it is known."""
    backends = [backend] if isinstance(backend, str) else list(dict.fromkeys(backend))
    requests = [(program, t, configure(t, name, options)) for t in select(on) for name in backends]
    outcomes = measure_all(requests, cache, on_result, executor)
    require_recognised(outcomes)
    return Sweep(outcomes)


def measure_all(
    requests: Sequence[Request], cache: bool, on_result: OnResult, executor: Executor | None = None
) -> list[Outcome]:
    done: dict[int, Outcome] = {}
    errands = (Errand(*request, cache) for request in requests)
    with progress(f"{len(requests)} checks") as report, dispatched(errands, executor) as results:
        for position, _, outcome in results:
            done[position] = outcome
            report(f"{len(done)} done ({outcome.toolchain} {outcome.backend}: {outcome.verdict})")
            if on_result:
                on_result(outcome)
    return [done[position] for position in range(len(requests))]


def require_recognised(outcomes: Sequence[Outcome]) -> None:
    """What no release understands is a slip in the request."""
    if outcomes and all(outcome._unrecognised for outcome in outcomes):
        last = outcomes[-1]
        raise KitError(
            f"No toolchain tried accepts this request. {last.toolchain}: {last.message}. "
            "Check the spelling of the flags and the program, or try other releases."
        )
