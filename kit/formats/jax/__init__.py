"""JAX functions, which become StableHLO. Only `export.py` imports jax."""

from collections.abc import Callable, Mapping
from typing import Any

from kit.core.program import Program


def from_jax(
    cls: type[Program],
    function: Callable[..., Any],
    args: Any = (),
    kwargs: Mapping[str, Any] | None = None,
    *,
    eager: bool = True,
) -> Program:
    """Lower a JAX function to StableHLO, for these arguments. It needs the extra `jax`.

    Arguments and results may be pytrees, whose leaves become the inputs and the outputs. The
    eager result is the reference, except on XLA, which computed it. It is computed in
    another process; pass `eager=False` for a function that is slow op by op.
    """
    from kit.formats.jax.export import export

    return export(cls, function, args, kwargs, eager)
