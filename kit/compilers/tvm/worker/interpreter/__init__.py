"""A plain interpreter of Relax and TIR, for IR that no good compiler can finish.

Whatever it does not know for sure raises `Unknown`, since a wrong answer would accuse a pass.
"""

import os
from typing import Any

import numpy as np
from tvm import relax

from .. import kernels, operations, resuming
from ..recording import Recorder, State
from ..refusals import refusing
from .functions import Machine
from .memory import Fault, Tensor, Unknown


def evaluate(
    source: dict[str, Any],
    settings: dict[str, Any],
    passes: list[str],
    path: list[tuple[int | None, str]],
    function: str,
    inputs: list[Any],
) -> dict[str, Any]:
    """Return the `outputs` of a snapshot, or its `fault`.

    `path` has the call and name of each snapshot after the first, up to that one. The program
    is compiled again, since not every snapshot parses back.
    """
    with refusing("the interpreter cannot tell", "unsupported"), np.errstate(all="ignore"):
        states = _states(source, settings, passes, path)
        functions = states[-1].functions
        in_relax = [each for each in states if _has_relax(each)]
        try:
            if not in_relax:
                return {"outputs": _run_kernel(states[0].functions, functions, function, inputs)}
            machine = Machine({**in_relax[-1].functions, **functions})
            return {"outputs": _arrays(machine.call(function, list(map(Tensor.of, inputs))))}
        except Fault as fault:
            return {"fault": str(fault)}


def _has_relax(state: State) -> bool:
    return any(isinstance(each, relax.Function) for each in state.functions.values())


def _states(
    source: dict[str, Any],
    settings: dict[str, Any],
    passes: list[str],
    path: list[tuple[int | None, str]],
) -> list[State]:
    found: list[State] = []

    def is_whole() -> bool:
        return len(found) > len(path)

    def on_snapshot(call: int | None, name: str, state: State) -> None:
        if not found or (not is_whole() and (call, name) == tuple(path[len(found) - 1])):
            found.append(state)
        if is_whole():
            raise resuming.Stop

    with open(os.devnull, "w") as log, resuming.stopping(is_whole):
        operations.record(source, settings, passes, Recorder(log, False, on_snapshot))
    if not is_whole():
        raise Unknown("compiling the program again gave other snapshots")
    return found


def _run_kernel(
    original: dict[str, Any], functions: dict[str, Any], name: str, inputs: list[Any]
) -> list[Any]:
    """Run a bare kernel, whose outputs start as zeros, and return those."""
    arguments, outputs = kernels.arguments_for(original[name], inputs)
    values = [Tensor.of(each) if isinstance(each, np.ndarray) else each for each in arguments]
    Machine(functions).call(name, values)
    return _arrays([values[position] for position in outputs])


def _arrays(value: Any) -> list[Any]:
    if isinstance(value, list):
        return [array for field in value for array in _arrays(field)]
    if isinstance(value, tuple):
        return [np.array(value, np.int64)]
    if not isinstance(value, Tensor):
        raise Unknown("a result is not a tensor")
    if not value.is_written():
        raise Fault("it returns memory that was never written")
    return [value.array()]
