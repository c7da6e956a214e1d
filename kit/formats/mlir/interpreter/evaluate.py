"""A worker's script: interpret one function."""

import contextlib
import os
from collections.abc import Sequence
from typing import Any

import numpy as np

from kit.core.errors import Failure, Unsupported, Untested
from kit.core.values.arrays import Array, Arrays
from kit.formats.mlir.interpreter import control, linalg, scalars, stablehlo, tensors, torch_ops
from kit.formats.mlir.interpreter.machine import (
    ALTERNATIVES,
    KINDS_OF_GARBAGE,
    Machine,
    Op,
    Rule,
    fits,
    undefined,
)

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


class _Checking(Machine):
    """Refuses a result of another size than its op declares, which no rule would notice."""

    def apply(self, rule: Rule, op: Op, operands: Sequence[Any]) -> Any:
        made = rule(self, op, *operands)
        results = made if type(made) is list else [made]
        for result, (_, shape) in zip(results, op.types, strict=False):
            if shape and isinstance(result, np.ndarray) and not fits(result.shape, shape):
                if op.name == "tensor.cast":
                    raise undefined(f"tensor.cast gives the shape {shape} to {list(result.shape)}")
                raise Unsupported(f"the result of {op.name} has another shape than is declared")
        return made


def evaluate(module: dict[str, Any], source: str, function: str, inputs: Arrays) -> dict[str, Any]:
    """Return the `outputs`, or why they are `unknown`, or what is `undefined` about them."""
    root = Op.of(module)
    machine = _Checking(root, _RULES, source, 0)

    def run() -> list[Array]:
        with np.errstate(all="ignore"):
            return list(map(np.asarray, machine.call(function, list(inputs))))

    try:
        outputs, first = run(), machine
        if first.may_trap:
            return {"undefined": first.may_trap}
        for garbage in range(1, KINDS_OF_GARBAGE) if first.garbage_from else ():
            machine = _Checking(root, _RULES, source, garbage)
            if not _same(run(), outputs):
                return {"undefined": f"the result depends on {first.garbage_from}"}
        for alternative in range(1, ALTERNATIVES + 1) if first.left_open else ():
            machine = _Checking(root, _RULES, source, 0)
            machine.alternative = alternative
            if not _same(run(), outputs) or machine.may_trap:
                return {"undefined": first.left_open}
    except Untested as failure:
        return {"unknown": str(failure)}
    except Failure as failure:
        return {"undefined": str(failure)}
    except Exception as error:  # an op was used in a way that its rule does not foresee
        return {"unknown": f"the interpreter cannot follow {machine.current}: {error}"}
    return {"outputs": outputs}


def _same(one: list[Array], other: list[Array]) -> bool:
    return all(
        a.shape == b.shape and np.all((a == b) | ((a != a) & (b != b)))
        for a, b in zip(one, other, strict=True)
    )
