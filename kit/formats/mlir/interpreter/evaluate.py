"""A worker's script: interpret one function."""

import contextlib
import os
from typing import Any

import numpy as np

from kit.core.errors import Failure, Untested
from kit.core.values.arrays import Arrays
from kit.formats.mlir.interpreter import control, linalg, scalars, stablehlo, tensors, torch_ops
from kit.formats.mlir.interpreter.machine import Machine, Op

if os.environ.get("KIT_IMPORT_TORCH"):  # once, and not in every request's fork
    with contextlib.suppress(ImportError):
        import torch  # noqa: F401

_RULES = {
    **control.RULES,
    **scalars.RULES,
    **tensors.RULES,
    **linalg.RULES,
    **stablehlo.RULES,
    **torch_ops.RULES,
}
_GARBAGE = (37, -91)  # for memory that was never written, or that lies out of bounds


def evaluate(module: dict[str, Any], source: str, function: str, inputs: Arrays) -> dict[str, Any]:
    """The `outputs`, or why they are `unknown`, or what is `undefined` about them."""
    results = []
    for garbage in _GARBAGE:
        machine = Machine(Op.of(module), _RULES, source, garbage)
        try:
            with np.errstate(all="ignore"):
                results.append(list(map(np.asarray, machine.call(function, list(inputs)))))
        except Untested as failure:
            return {"unknown": str(failure)}
        except Failure as failure:
            return {"undefined": str(failure)}
        except Exception as error:  # an op was used in a way that its rule does not foresee
            return {"unknown": f"the interpreter cannot follow {machine.current}: {error}"}
        if not machine.garbage_from:
            break
    if any(a.tobytes() != b.tobytes() for a, b in zip(results[0], results[-1], strict=True)):
        return {"undefined": f"the result depends on {machine.garbage_from}"}
    return {"outputs": results[0]}
