"""`--scheduler`: send the checks to a Dask cluster."""

import importlib.util
import sys
from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import contextmanager
from typing import Annotated, Any

from typer import Option

from kit.core.errors import KitError

Scheduler = Annotated[
    str | None, Option(help="The address of a Dask scheduler, whose workers do the checks.")
]
CONNECT_SECONDS = 10


@contextmanager
def executor_at(address: str | None) -> Iterator[Executor | None]:
    if address is None:
        yield None
        return
    if not importlib.util.find_spec("distributed"):
        raise KitError(
            "--scheduler needs Dask, the kit's extra `dask`. Run: pip install distributed"
        )
    import distributed

    connect: Any = distributed.Client
    try:
        client = connect(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise KitError(
            f"No Dask scheduler answers at {address!r}: {error}. "
            "Give the address that `dask scheduler` printed, such as tcp://HOST:8786."
        ) from error
    with client:
        _require_the_kit(client)
        # Not pure: Dask would answer a repeated check from memory.
        yield client.get_executor(pure=False)


def _require_the_kit(client: Any) -> None:
    """The scheduler unpickles each job too."""

    def has_kit() -> bool:  # nested, so that it is sent whole and not imported
        return importlib.util.find_spec("kit") is not None

    answers = client.run(has_kit, on_error="ignore")
    if not answers:
        print("Waiting for the cluster to have a worker", file=sys.stderr, flush=True)
    answers["the scheduler"] = client.run_on_scheduler(has_kit)
    if lacking := [name for name, has in answers.items() if not has]:
        raise KitError(f"The kit is not installed on {', '.join(lacking)}. Install it there.")
