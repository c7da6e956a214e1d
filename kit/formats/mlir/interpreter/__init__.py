"""Run MLIR with numpy, and its torch ops with PyTorch, independently of any compiler.

It knows tensor-level IR: StableHLO, torch, linalg, tensor, scf, arith and math. It is slow, and is
meant for small programs. It runs in a worker, since PyTorch can crash on what it is given.
"""

from dataclasses import replace
from pathlib import Path
from typing import Any

from kit.core.errors import Failure, Unsupported, Untested, Verdict
from kit.core.options import Options
from kit.core.values.arrays import Array, Arrays, DType, is_inexact
from kit.core.values.interface import Interface
from kit.execution.environments import kits_environment
from kit.execution.job import Job
from kit.execution.workers import Worker

STAGE = "the interpreter"


def run(
    module: dict[str, Any], source: str, interface: Interface, inputs: Arrays, limits: Options
) -> Arrays:
    """Interpret a module from the bindings' `export_module`, whose resources are in `source`.

    Raises `Untested` if it cannot tell, and another `Failure` if the result has no meaning.
    """
    environment = kits_environment(STAGE)
    if "torch.aten." in source:
        variables = (*environment.variables, ("KIT_IMPORT_TORCH", "1"))
        environment = replace(environment, variables=variables)
    worker = Worker(environment, Path(__file__).with_name("evaluate.py"))
    request = {"module": module, "source": source, "function": interface.function}
    with Job(limits) as job:
        try:
            found = worker.call(job, "evaluate", stage=STAGE, inputs=inputs, **request)
        except Untested:
            raise
        except Failure as failure:
            raise Unsupported(f"{STAGE} gave no result: {failure}") from failure
    if "undefined" in found:
        raise Failure(Verdict.RUNTIME_ERROR, found["undefined"])
    if "unknown" in found:
        raise Unsupported(found["unknown"])
    if len(found["outputs"]) != len(interface.outputs):
        raise Unsupported("the function's results are not those of the program")
    return tuple(map(_as_declared, found["outputs"], (each.dtype for each in interface.outputs)))


def _as_declared(array: Array, dtype: DType | None) -> Array:
    """Return the array in its declared type.

    MLIR's integers have no sign, and a compiler may narrow the types inside a function.
    """
    if dtype is None or is_inexact(dtype) != is_inexact(array.dtype):
        return array
    return array.astype(dtype)
