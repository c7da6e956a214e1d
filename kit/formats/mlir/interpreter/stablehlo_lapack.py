"""The calls of LAPACK to which JAX lowers `jnp.linalg` on the CPU, in double precision.

A routine is written for one matrix, and is run on each of a batch. Its last result is LAPACK's
`info`, if it has one.
"""

import re
from collections.abc import Callable
from typing import Any

import numpy as np

from kit.core.errors import Unsupported
from kit.core.values.arrays import Array, DType
from kit.formats.mlir.interpreter.machine import Machine, Op
from kit.formats.mlir.interpreter.stablehlo_elementwise import widened

_TARGET = re.compile(r"lapack_[sdcz](\w+)_ffi")
_SIGN = "the sign of an eigenvector or a singular vector is the implementation's to choose"
_UNSET = "LAPACK leaves a part of its result open"
_SUCCESS = np.int32(0)


def is_lapack_call(op: Op) -> bool:
    return bool(_TARGET.search(op.attributes.get("call_target_name", "")))


def call(machine: Machine, op: Op, *operands: Array) -> Any:
    target, batch = op.symbol("call_target_name"), operands[0].shape[:-2]
    name = _TARGET.sub(r"\1", target)
    if name not in _ROUTINES or not operands[0].size:
        raise Unsupported(f"the interpreter does not know the custom call {target}")
    if not all(np.isfinite(widened(each)).all() for each in operands):
        raise Unsupported(f"{target} is given NaN or infinity, for which LAPACK has no one answer")
    per_matrix = [
        _ROUTINES[name](machine, op, *(widened(each[index]) for each in operands))
        for index in np.ndindex(*batch)
    ]
    results = [
        _narrowed(np.reshape(parts, batch + np.shape(parts[0])), operands[0].dtype)
        for parts in zip(*per_matrix, strict=True)
    ]
    # XLA's own IR returns them in one tuple.
    return [tuple(results)] if op.types[0][0].startswith("tuple") else results


def _narrowed(result: Array, dtype: DType) -> Array:
    if result.dtype.kind == "i":
        return result.astype(np.int32)
    return result.astype(dtype if result.dtype.kind == "c" else np.finfo(dtype).dtype)


def _letter(op: Op, name: str) -> str:
    """One of LAPACK's options, which is stored as the code of its letter."""
    found = re.search(rf"\b{name} = (\d+)", str(op.attributes))
    if not found:
        raise Unsupported(f"the interpreter cannot read the option {name} of a call of LAPACK")
    return chr(int(found[1]))


def _routine(name: str, matrix: Array) -> Any:
    from scipy.linalg import get_lapack_funcs  # slow to import, and seldom needed

    return get_lapack_funcs(name, (matrix,))


def _cholesky(machine: Machine, op: Op, a: Array) -> list[Any]:
    factor, info = _routine("potrf", a)(a, lower=_letter(op, "uplo") == "L", clean=False)
    return [machine.anything(factor, info != 0, _UNSET), info]


def _lu(machine: Machine, op: Op, a: Array) -> list[Any]:
    factors, pivots, info = _routine("getrf", a)(a)
    return [factors, pivots + 1, info]  # scipy counts from 0, and LAPACK from 1


def _triangular_solve(machine: Machine, op: Op, a: Array, b: Array) -> list[Any]:
    from scipy.linalg import get_blas_funcs

    solution = get_blas_funcs("trsm", (a,))(
        1,
        a,
        b,
        side=_letter(op, "side") == "R",
        lower=_letter(op, "uplo") == "L",
        trans_a="NTC".index(_letter(op, "trans_x")),
        diag=_letter(op, "diag") == "U",
    )
    return [machine.anything(solution, not np.isfinite(solution).all(), "a matrix is singular")]


def _reflectors(machine: Machine, op: Op, a: Array) -> list[Any]:
    return list(_routine("geqrf", a)(a)[:2])


def _product_of_reflectors(machine: Machine, op: Op, a: Array, scales: Array) -> list[Any]:
    return [_routine("ungqr" if a.dtype.kind == "c" else "orgqr", a)(a, scales)[0]]


def _eigh(machine: Machine, op: Op, a: Array) -> list[Any]:
    values, vectors = np.linalg.eigh(a, "L" if _letter(op, "uplo") == "L" else "U")
    vectors = machine.either(vectors, vectors * _other_signs(machine, values.size, a), _SIGN)
    return [machine.anything(vectors, _letter(op, "mode") == "N", _UNSET), values, _SUCCESS]


def _svd(machine: Machine, op: Op, a: Array) -> list[Any]:
    mode = _letter(op, "mode")
    left, values, right = np.linalg.svd(a, full_matrices=mode != "S")
    sides = []
    for vectors in (left, right.conj().T):
        count = vectors.shape[1]
        vectors = machine.either(vectors, vectors * _other_signs(machine, count, a), _SIGN)
        # The columns that have no singular value are any basis of what is left.
        is_open = (np.arange(count) >= values.size) | (mode == "N")
        sides.append(machine.anything(vectors, is_open, _UNSET))
    return [machine.anything(a, True, _UNSET), values, sides[0], sides[1].conj().T, _SUCCESS]


def _other_signs(machine: Machine, count: int, like: Array) -> Array:
    """First all columns turn. Then those with one bit of their index set, to part each pair."""
    bit = machine.alternative - 2
    turns = np.ones(count, bool) if bit < 0 else (np.arange(count) >> bit) % 2 == 1
    return np.where(turns, 1j if like.dtype.kind == "c" else -1, 1)


_ROUTINES: dict[str, Callable[..., list[Any]]] = {
    "potrf": _cholesky,
    "getrf": _lu,
    "trsm": _triangular_solve,
    "geqrf": _reflectors,
    **dict.fromkeys(("orgqr", "ungqr"), _product_of_reflectors),
    **dict.fromkeys(("syevd", "heevd"), _eigh),
    "gesdd": _svd,
}
