"""A check that can be sent to another process or machine, with all that it needs."""

import os
import sys
import tempfile
from collections.abc import Iterable, Iterator
from concurrent.futures import BrokenExecutor, CancelledError, Executor, Future
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self, TypeVar, cast

from kit.analysis.check.check import measure
from kit.core.errors import KitError, Verdict
from kit.core.options import Config
from kit.core.outcome import Outcome
from kit.core.program import Program
from kit.core.toolchain import Toolchain
from kit.execution.parallel import as_finished


@dataclass(frozen=True, eq=False)
class Errand:
    program: Program
    toolchain: Toolchain
    config: Config
    cache: bool
    files: dict[str, bytes] = field(default_factory=dict, kw_only=True)

    def packed(self) -> Self:
        """With the files that its flags name, for a worker that may not see them."""
        return replace(self, files={n: Path(n).read_bytes() for n in self.config.named_files()})

    def __call__(self) -> Outcome:
        absent = [name for name, data in self.files.items() if not _holds(name, data)]
        if not absent:
            return measure(self.program, self.toolchain, self.config, self.cache)
        with tempfile.TemporaryDirectory(prefix="kit-") as folder:
            copies = {n: f"{folder}/{i}-{Path(n).name}" for i, n in enumerate(absent)}
            for name, copy in copies.items():
                Path(copy).write_bytes(self.files[name])
            outcome = measure(self.program, self.toolchain, self.config.with_files(copies), False)
        for name, copy in copies.items():
            commands = tuple(command.replace(copy, name) for command in outcome.commands)
            outcome = replace(outcome, commands=commands, log=outcome.log.replace(copy, name))
        return outcome

    def untested(self, reason: str) -> Outcome:
        return Outcome(str(self.toolchain), self.config.backend, Verdict.UNTESTED, message=reason)

    def __sizeof__(self) -> int:
        values = (*(self.program.inputs or ()), *(self.program.expected or ()))
        return len(self.program.source) + sum(map(sys.getsizeof, values))


E = TypeVar("E", bound=Errand)


@contextmanager
def dispatched(
    errands: Iterable[E], executor: Executor | None
) -> Iterator[Iterator[tuple[int, E, Outcome]]]:
    """Yield each errand, with its position and its outcome, as soon as it is known."""
    if executor is not None and not isinstance(executor, Executor):
        raise KitError(
            f"A {type(executor).__name__} is not a concurrent.futures.Executor. "
            "For a Dask client, pass client.get_executor()."
        )
    if executor is not None:
        errands = (errand.packed() for errand in errands)
    try:
        with as_finished(errands, executor) as finished:
            typed = cast(Iterator[tuple[int, E, Any]], finished)
            yield ((at, errand, _outcome(errand, future)) for at, errand, future in typed)
    except (BrokenExecutor, CancelledError) as error:
        if executor is None:
            raise
        raise KitError(
            f"The executor stopped working ({str(error) or 'its work was cancelled'}). "
            "Start it again and repeat the request; a hunt goes on where it stopped."
        ) from error


def _outcome(errand: Errand, future: Future[Outcome]) -> Outcome:
    # Dask hands a dead worker's jobs to the others, and gives one up only after several deaths.
    if type(future.exception()).__name__ == "KilledWorker":
        return errand.untested("every worker that took this check died")
    return future.result()


def _holds(name: str, data: bytes) -> bool:
    return os.path.isfile(name) and Path(name).read_bytes() == data
