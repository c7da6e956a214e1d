"""Run MLIR with numpy, and its torch ops with PyTorch, independently of any compiler.

It knows tensor-level IR: StableHLO, torch, linalg, tensor, scf, arith and math. It is slow, and is
meant for small programs.
"""

from typing import Any

import numpy as np

from kit.core.errors import Failure, Unsupported, Verdict
from kit.core.values.arrays import Arrays
from kit.core.values.interface import Interface
from kit.formats.mlir.interpreter import control, linalg, scalars, stablehlo, tensors, torch_ops
from kit.formats.mlir.interpreter.machine import Machine, Op, reinterpreted

_RULES = {
    **control.RULES,
    **scalars.RULES,
    **tensors.RULES,
    **linalg.RULES,
    **stablehlo.RULES,
    **torch_ops.RULES,
}
_GARBAGE = (37, -91)  # for memory that was never written, or that lies out of bounds


def run(module: dict[str, Any], source: str, interface: Interface, inputs: Arrays) -> Arrays:
    """`module` is from the worker's `export_module`, and `source` holds its resources.

    Raises `Unsupported` if it cannot tell, and another `Failure` if the result has no meaning.
    """
    results = []
    for garbage in _GARBAGE:
        machine = Machine(Op.of(module), _RULES, source, garbage)
        try:
            with np.errstate(all="ignore"):
                outputs = machine.call(interface.function, list(inputs))
                results.append(tuple(map(np.asarray, outputs)))
        except (ArithmeticError, LookupError, TypeError, ValueError, MemoryError) as error:
            raise Unsupported(
                f"the interpreter cannot follow {machine.current}: {error}"
            ) from error
        if not machine.garbage_from:
            break
    if any(a.tobytes() != b.tobytes() for a, b in zip(results[0], results[-1], strict=True)):
        raise Failure(Verdict.RUNTIME_ERROR, f"the result depends on {machine.garbage_from}")
    if len(results[0]) != len(interface.outputs):
        raise Unsupported("the function's results are not those of the program")
    return tuple(
        reinterpreted(array, output.dtype)
        for array, output in zip(results[0], interface.outputs, strict=True)
    )
