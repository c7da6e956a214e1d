"""Small StableHLO programs, each around one op, with drawn shapes and attributes.

Elementwise ops are written out, once for each type. JAX lowers the others, since it works out the
types of their results. It takes no part in evaluating them.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import jax
import ml_dtypes
import numpy as np
from jax import lax
from numpy.random import Generator

from kit.core.values.arrays import Array, Arrays, is_inexact

Drawn = tuple[Any, ...]  # a function for JAX, or the text of a module; then its inputs
DRAWS: dict[str, Callable[[Generator], Drawn]] = {}
TYPES: dict[str, Any] = {
    **{"i1": np.bool_, "i8": np.int8, "i32": np.int32, "i64": np.int64},
    **{"ui8": np.uint8, "ui32": np.uint32, "ui64": np.uint64, "complex<f32>": np.complex64},
    **{"f16": np.float16, "bf16": ml_dtypes.bfloat16, "f32": np.float32, "f64": np.float64},
}
_FLOATS, _COMPLEX = ["f16", "bf16", "f32", "f64"], ["complex<f32>"]
_SIGNED, _INTEGERS = ["i8", "i32", "i64"], ["i8", "i32", "i64", "ui8", "ui32", "ui64"]
_FUNCTIONS = """cbrt cosine exponential exponential_minus_one log log_plus_one logistic rsqrt sine
    sqrt tan tanh"""
_ELEMENTWISE = [  # names, how many operands, and their types
    (_FUNCTIONS, 1, _FLOATS + _COMPLEX),
    ("ceil floor round_nearest_afz round_nearest_even is_finite", 1, _FLOATS),
    ("abs sign", 1, _SIGNED + _FLOATS + _COMPLEX),
    ("negate", 1, _INTEGERS + _FLOATS + _COMPLEX),
    ("real imag", 1, ["f32", *_COMPLEX]),
    ("count_leading_zeros popcnt", 1, _INTEGERS),
    ("not", 1, ["i1", *_INTEGERS]),
    ("add multiply maximum minimum", 2, list(TYPES)),
    ("subtract divide power", 2, _INTEGERS + _FLOATS + _COMPLEX),
    ("remainder", 2, _INTEGERS + _FLOATS),
    ("atan2", 2, _FLOATS + _COMPLEX),
    ("complex", 2, ["f32"]),
    ("and or xor", 2, ["i1", *_INTEGERS]),
    ("shift_left shift_right_arithmetic shift_right_logical", 2, _INTEGERS),
    ("clamp", 3, list(TYPES)),
]
_PRECISIONS = ((5, 10), (5, 2), (8, 7), (2, 1), (4, 0), (11, 52))  # exponent and mantissa bits
LENGTH = 64


def elementwise() -> Iterator[tuple[str, str, str, list[str]]]:
    """Yield an op's name, a word for the variation, the module, and the types of its inputs."""

    def one(op: str, how: str, kinds: list[str], result: str, attributes: str = "") -> Any:
        types = [f"{LENGTH}x{each}" for each in kinds]
        return op, how, one_op(op, types, [f"{LENGTH}x{result}"], attributes), kinds

    for names, count, kinds in _ELEMENTWISE:
        for op, kind in ((op, kind) for op in names.split() for kind in kinds):
            is_real = kind in _COMPLEX and op in ("abs", "real", "imag")
            result = {"is_finite": "i1", "complex": "complex<f32>"}.get(op, kind)
            yield one(op, kind, [kind] * count, "f32" if is_real else result)
    for kind, dtype in TYPES.items():
        yield one("select", kind, ["i1", kind, kind], kind)
        for other in TYPES:
            yield one("convert", f"{kind} to {other}", [kind], other)
            is_plain = not {kind, other} & {"i1", *_COMPLEX}
            if is_plain and np.dtype(dtype).itemsize == np.dtype(TYPES[other]).itemsize:
                yield one("bitcast_convert", f"{kind} to {other}", [kind], other)
        for direction in ["EQ", "NE", "LT", "LE", "GT", "GE"][: 2 if kind in _COMPLEX else 6]:
            plain = f"comparison_direction = #stablehlo<comparison_direction {direction}>"
            yield one("compare", f"{kind} {direction}", [kind, kind], "i1", plain)
            if kind in _FLOATS:
                total = f"{plain}, compare_type = #stablehlo<comparison_type TOTALORDER>"
                yield one("compare", f"{kind} {direction} total", [kind, kind], "i1", total)
        for exponent, mantissa in _PRECISIONS * (kind in _FLOATS):
            bits = f"exponent_bits = {exponent} : i32, mantissa_bits = {mantissa} : i32"
            yield one("reduce_precision", f"{kind} e{exponent}m{mantissa}", [kind], kind, bits)


def values(random: Generator, kind: str, edges: bool) -> Array:
    """Return small numbers with ties or, with `edges`, also those at the ends of the type."""
    dtype = np.dtype(TYPES[kind])
    if dtype.kind == "c":
        parts = [values(random, "f32", edges) for _ in range(2)]
        return np.stack(parts, -1).view(dtype)[:, 0]
    if dtype.kind == "b":
        return random.random(LENGTH) < 0.5
    pool: list[Any]
    if is_inexact(dtype):
        largest = float(ml_dtypes.finfo(dtype).max)
        pool = [*(random.integers(-6, 7, 12) / 2), *(random.standard_normal(12) * 3)]
        if edges:
            pool[12:] = [0.0, -0.0, np.inf, -np.inf, np.nan, largest, -largest, 1, -1, 2e-5, 300]
    else:
        limits = np.iinfo(dtype)
        pool = list(range(max(limits.min, -7), 8))
        pool += [limits.min, limits.max, limits.max - 1, limits.bits, limits.max // 3] * 2 * edges
    return random.choice(np.array(pool, dtype), LENGTH)


def one_op(op: str, operands: list[str], results: list[str], attributes: str = "") -> str:
    """Return a module with one op. A type is what stands inside `tensor<>`."""
    types = [f"tensor<{each}>" for each in operands]
    arguments = ", ".join(f"%x{n}: {each}" for n, each in enumerate(types))
    given = ", ".join(f"%x{n}" for n in range(len(types)))
    names = ", ".join(f"%y{n}" for n in range(len(results)))
    made = ", ".join(f"tensor<{each}>" for each in results)
    return f"""func.func @main({arguments}) -> ({made}) {{
  {names} = "stablehlo.{op}"({given}) {{{attributes}}} : ({", ".join(types)}) -> ({made})
  return {names} : {made}
}}"""


def drawn(op: str, seed: int) -> tuple[str, Arrays]:
    """Return a module with the op, and its inputs."""
    program, *inputs = DRAWS[op](np.random.default_rng([seed, *op.encode()]))
    if not isinstance(program, str):
        with jax.enable_x64():
            program = jax.jit(program, keep_unused=True).lower(*inputs).as_text()
    return program, tuple(map(np.asarray, inputs))


def _draws(op: str) -> Callable[[Callable[[Generator], Drawn]], None]:
    return partial(DRAWS.__setitem__, op)


def _pick(random: Generator, *choices: Any) -> Any:
    return choices[random.integers(len(choices))]


def _numbers(random: Generator, low: int, high: int, count: int) -> tuple[int, ...]:
    return tuple(random.integers(low, high + 1, count).tolist())


def _shape(random: Generator, least_rank: int = 1, least: int = 1) -> tuple[int, ...]:
    return _numbers(random, least, least + 3, int(random.integers(least_rank, 4)))


def _axes(random: Generator, rank: int, count: int | None = None) -> tuple[int, ...]:
    count = int(random.integers(rank + 1)) if count is None else count
    return tuple(random.permutation(rank)[:count].tolist())


def _tensor(random: Generator, shape: Any, dtype: Any = None) -> Array:
    dtype = np.dtype(dtype or _pick(random, "f4", "f4", "f8", "i4"))
    numbers = random.integers(-8, 9, (2, *shape)) / (2 if dtype.kind in "fc" else 1)
    return np.asarray(numbers[0] + 1j * numbers[1] if dtype.kind == "c" else numbers[0], dtype)


def _type(shape: Any, element: str = "f32") -> str:
    return "x".join([*map(str, shape), element])


def _padding(random: Generator, rank: int, least: int = 0) -> list[tuple[int, ...]]:
    return [_numbers(random, least, 2, 2) for _ in range(rank)]


# Layout


@_draws("broadcast_in_dim")
def _broadcast(random: Generator) -> Drawn:
    shape = _shape(random)
    places = _axes(random, len(shape))
    x = _tensor(random, [_pick(random, 1, shape[axis], shape[axis]) for axis in places], "f4")
    listed = f"broadcast_dimensions = array<i64{':' * bool(places)} {', '.join(map(str, places))}>"
    return one_op("broadcast_in_dim", [_type(x.shape)], [_type(shape)], listed), x


@_draws("iota")
def _iota(random: Generator) -> Drawn:
    shape, kind = _shape(random), _pick(random, *list(TYPES)[1:])
    axis = f"iota_dimension = {random.integers(len(shape))}"
    return (one_op("iota", [], [_type(shape, kind)], axis),)


@_draws("get_dimension_size")
def _size(random: Generator) -> Drawn:
    x = _tensor(random, _shape(random), "f4")
    axis = f"dimension = {random.integers(x.ndim)}"
    return one_op("get_dimension_size", [_type(x.shape)], ["i32"], axis), x


@_draws("bitcast_convert")
def _bitcast(random: Generator) -> Drawn:
    wide, narrow = _pick(random, "i4", "i8", "f4"), _pick(random, "i1", "u1", "u2")
    x = _tensor(random, _shape(random), wide)
    if random.random() < 0.5:
        return partial(lax.bitcast_convert_type, new_dtype=np.dtype(narrow)), x
    return partial(lax.bitcast_convert_type, new_dtype=x.dtype), x[..., None].view(narrow)


@_draws("reshape")
def _reshape(random: Generator) -> Drawn:
    x = _tensor(random, _shape(random, 2, 0))
    return partial(lax.reshape, new_sizes=(1, *x.shape[::-1])), x


@_draws("transpose")
def _transpose(random: Generator) -> Drawn:
    x = _tensor(random, _shape(random, 3))
    order = _pick(random, (0, 2, 1), (1, 0, 2), (1, 2, 0), (2, 0, 1), (2, 1, 0))
    return partial(lax.transpose, permutation=order), x


@_draws("reverse")
def _reverse(random: Generator) -> Drawn:
    x = _tensor(random, _shape(random, 2))
    return partial(lax.rev, dimensions=_axes(random, x.ndim, _pick(random, 1, 2))), x


@_draws("concatenate")
def _concatenate(random: Generator) -> Drawn:
    shape = _shape(random)
    axis = int(random.integers(len(shape)))
    sizes = _numbers(random, 0, 3, 3)
    parts = [_tensor(random, (*shape[:axis], n, *shape[axis + 1 :]), "f4") for n in sizes]
    return lambda *each: lax.concatenate(each, axis), *parts


@_draws("slice")
def _slice(random: Generator) -> Drawn:
    x = _tensor(random, _shape(random, least=3))
    starts, ends = zip(*(sorted(_numbers(random, 0, size, 2)) for size in x.shape), strict=True)
    strides = _numbers(random, 1, 3, x.ndim)
    return lambda x: lax.slice(x, starts, ends, strides), x


@_draws("pad")
def _pad(random: Generator) -> Drawn:
    x = _tensor(random, _shape(random, least=4))
    edges = [(*each, _pick(random, 0, 1, 2)) for each in _padding(random, x.ndim, -2)]
    return partial(lax.pad, padding_config=edges), x, _tensor(random, (), x.dtype)


# Positions


def _starts(random: Generator, count: int) -> list[Array]:
    dtype = _pick(random, "i1", "i4", "i8", "u1", "u4")
    return [np.array(each).astype(dtype) for each in _numbers(random, -2, 5, count)]


@_draws("dynamic_slice")
def _dynamic_slice(random: Generator) -> Drawn:
    x = _tensor(random, _shape(random, least=2))
    sizes = tuple(int(random.integers(1, size + 1)) for size in x.shape)
    return partial(lax.dynamic_slice_p.bind, slice_sizes=sizes), x, *_starts(random, x.ndim)


@_draws("dynamic_update_slice")
def _dynamic_update(random: Generator) -> Drawn:
    x = _tensor(random, _shape(random, least=2))
    update = _tensor(random, [random.integers(1, size + 1) for size in x.shape], x.dtype)
    return lax.dynamic_update_slice_p.bind, x, update, *_starts(random, x.ndim)


def _indexing(random: Generator) -> tuple[Array, Array, tuple[int, ...], tuple[Any, ...]]:
    """Return an operand, its indices, the sizes of a slice, and the dimension numbers."""
    x = _tensor(random, _shape(random, 2, 2))
    axes = _axes(random, x.ndim, x.ndim)
    batch, rest = (axes[:1], axes[1:]) if random.random() < 0.3 else ((), axes)
    indexed = rest[: random.integers(1, len(rest) + 1)]
    dropped = tuple(sorted(axis for axis in rest if random.random() < 0.5))
    sizes = tuple(
        1 if axis in batch + dropped else int(random.integers(1, size + 1))
        for axis, size in enumerate(x.shape)
    )
    outer = [*_numbers(random, 1, 3, _pick(random, 0, 1, 2)), *(x.shape[axis] for axis in batch)]
    low, high = _pick(random, (0, 1), (-1, 5))
    indices = random.integers(low, high + 1, (*outer, len(indexed)))
    kept = x.ndim - len(batch + dropped)
    window = tuple(sorted(_axes(random, len(outer) + kept, kept)))
    numbers = (window, dropped, indexed, batch, (len(outer) - 1,) * len(batch))
    return x, indices.astype(_pick(random, "i4", "i8", "u1")), sizes, numbers


@_draws("gather")
def _gather(random: Generator) -> Drawn:
    x, indices, sizes, numbers = _indexing(random)
    axes = lax.GatherDimensionNumbers(*numbers)
    return lambda x, at: lax.gather(x, at, axes, sizes, mode="promise_in_bounds"), x, indices


@_draws("scatter")
def _scatter(random: Generator) -> Drawn:
    x, indices, sizes, numbers = _indexing(random)
    gather = partial(
        lax.gather, dimension_numbers=lax.GatherDimensionNumbers(*numbers), slice_sizes=sizes
    )
    updates = _tensor(random, jax.eval_shape(gather, x, indices).shape, x.dtype)
    scatter = _pick(random, lax.scatter, lax.scatter_add, lax.scatter_max, lax.scatter_mul)
    axes = lax.ScatterDimensionNumbers(*numbers)
    return partial(scatter, dimension_numbers=axes, mode="promise_in_bounds"), x, indices, updates


# Regions


def _monoid(random: Generator, dtype: Any) -> tuple[Any, Array]:
    least, most = (-np.inf, np.inf) if dtype.kind == "f" else (-(2**31), 2**31 - 1)
    function, start = _pick(random, (lax.add, 0), (lax.mul, 1), (lax.max, least), (lax.min, most))
    return function, np.array(_pick(random, start, start, start, 2), dtype)


@_draws("reduce")
def _reduce(random: Generator) -> Drawn:
    x = _tensor(random, _shape(random, least=_pick(random, 0, 1, 1)))
    if x.size and random.random() < 0.3:  # two operands, and a region of several ops
        return partial(lax.argmax, axis=int(random.integers(x.ndim)), index_dtype=np.int32), x
    (function, start), axes = _monoid(random, x.dtype), _axes(random, x.ndim)
    return lambda x: lax.reduce(x, start, function, axes), x


@_draws("reduce_window")
def _reduce_window(random: Generator) -> Drawn:
    x = _tensor(random, _shape(random, least=3))
    function, start = _monoid(random, x.dtype)
    window, strides, spread, spacing = (_numbers(random, 1, 2, x.ndim) for _ in range(4))
    settings = window, strides, _padding(random, x.ndim), spread, spacing
    return lambda x: lax.reduce_window(x, start, function, *settings), x


@_draws("select_and_scatter")
def _select_and_scatter(random: Generator) -> Drawn:
    x = _tensor(random, _shape(random, least=3), "f4")
    window, strides = _numbers(random, 2, 3, x.ndim), _numbers(random, 1, 2, x.ndim)
    function, start = _pick(random, (lax.max, -np.inf), (lax.min, np.inf))
    settings = function, window, strides, _pick(random, "SAME", "VALID")
    return jax.grad(lambda x: (lax.reduce_window(x, start, *settings) ** 2).sum()), x


@_draws("sort")
def _sort(random: Generator) -> Drawn:
    shape = _shape(random, least=3)
    inputs = [_tensor(random, shape) for _ in range(_pick(random, 1, 2, 3))]
    axis, keys = int(random.integers(len(shape))), int(random.integers(len(inputs))) + 1
    is_stable = _pick(random, True, False)
    return lambda *each: lax.sort(each, axis, is_stable, keys), *inputs


@_draws("while")
def _while(random: Generator) -> Drawn:
    def loop(count: Any, x: Any) -> Any:
        return lax.while_loop(lambda c: c[0] > 0, lambda c: (c[0] - 1, c[1] * 2 + x), (count, x))

    return loop, _tensor(random, (), "i4"), _tensor(random, _shape(random))


@_draws("optimization_barrier")
def _barrier(random: Generator) -> Drawn:
    inputs = [_tensor(random, _shape(random)) for _ in range(2)]
    return lambda *each: lax.optimization_barrier(each), *inputs


@_draws("composite")
def _composite(random: Generator) -> Drawn:
    return lax.composite(lambda x: x * x - x, "audit.op"), _tensor(random, _shape(random))


_V, _S = "tensor<3xf32>", "tensor<f32>"
_NEGATED, _DOUBLED, _KEPT = (
    f"{{ %r = stablehlo.{body} : {_V} stablehlo.return %r : {_V} }}"
    for body in ("negate %x", "add %x, %x", "maximum %x, %x")
)
_WRITTEN_OUT = {  # the type of the first input, and the body
    "case": ("i32", f'"stablehlo.case"(%n) ({_NEGATED}, {_DOUBLED}, {_KEPT}) : (tensor<i32>) ->'),
    "if": ("i1", f'"stablehlo.if"(%n) ({_NEGATED}, {_DOUBLED}) : (tensor<i1>) ->'),
    "map": (
        "f32",
        f""""stablehlo.map"(%x) ({{ ^bb0(%a: {_S}): %r = stablehlo.multiply %a, %a : {_S}
        stablehlo.return %r : {_S} }}) {{dimensions = array<i64: 0>}} : ({_V}) ->""",
    ),
    "constant": ("f32", "stablehlo.constant dense<[0x7F800000, -0.0, 1.5e-3]> :"),
    "broadcast": ("f32", f"stablehlo.broadcast %n, sizes = [3] : ({_S}) ->"),
}
_TUPLE = f"tuple<{_S}, {_V}>"
_WRITTEN_OUT["tuple"] = _WRITTEN_OUT["get_tuple_element"] = (
    "f32",
    f"stablehlo.tuple %n, %x : {_TUPLE}\n%y = stablehlo.get_tuple_element %t[1] : ({_TUPLE}) ->",
)


def _written_out(kind: str, body: str, random: Generator) -> Drawn:
    first = "%t" if "%y" in body else "%y"
    text = f"""func.func @main(%n: tensor<{kind}>, %x: {_V}) -> {_V} {{
      {first} = {body} {_V} return %y : {_V} }}"""
    return text, np.array(random.integers(-1, 4)).astype(TYPES[kind]), _tensor(random, [3], "f4")


DRAWS |= {op: partial(_written_out, *parts) for op, parts in _WRITTEN_OUT.items()}


# Linear algebra


@_draws("dot")
def _dot(random: Generator) -> Drawn:
    rows, columns = _pick(random, ([], []), ([2], []), ([2], [4]), ([], [4]))
    a, b = _tensor(random, [*rows, 3], "f4"), _tensor(random, [3, *columns], "f4")
    return one_op("dot", [_type(a.shape), _type(b.shape)], [_type(rows + columns)]), a, b


@_draws("dot_general")
def _dot_general(random: Generator) -> Drawn:
    batch, summed = (_numbers(random, 1, 3, _pick(random, 0, 1, 2)) for _ in range(2))
    dtype, result = _pick(
        random, ("f4",) * 2, ("f2", "f4"), ("i1", "i4"), ("u1", "i4"), ("c8",) * 2
    )
    inputs, places = [], []
    for _ in range(2):
        sizes = batch + summed + _numbers(random, 1, 3, _pick(random, 0, 1, 2))
        places.append(order := _axes(random, len(sizes), len(sizes)))
        inputs.append(
            np.ascontiguousarray(_tensor(random, sizes, "i4" if dtype == "u1" else dtype))
        )
        inputs[-1] = inputs[-1].reshape(sizes).astype(dtype).transpose(np.argsort(order))
    numbers = (
        [each[len(batch) : len(batch + summed)] for each in places],
        [each[: len(batch)] for each in places],
    )
    settings: dict[str, Any] = {"dimension_numbers": numbers, "preferred_element_type": result}
    return partial(lax.dot_general, **settings), *inputs


@_draws("convolution")
def _convolution(random: Generator) -> Drawn:
    rank, dtype = _pick(random, 1, 1, 2), _pick(random, "f4", "f4", "i4")
    by_feature, by_batch = _pick(random, (1, 1), (2, 1), (1, 2))
    shapes = (
        (2 * by_batch, 2 * by_feature, *_numbers(random, 5, 6, rank)),
        (2 * by_feature * by_batch, 2, *_numbers(random, 1, 2, rank)),
    )
    layouts = [_axes(random, rank + 2, rank + 2) for _ in range(3)]
    inputs = [
        _tensor(random, shape, dtype).transpose(np.argsort(layout))
        for shape, layout in zip(shapes, layouts, strict=False)
    ]
    strides, spread, spacing = (_numbers(random, 1, 2, rank) for _ in range(3))
    settings: Any = strides, _padding(random, rank, -1), spread, spacing
    settings += lax.ConvDimensionNumbers(*layouts), by_feature, by_batch
    text = jax.jit(lambda x, w: lax.conv_general_dilated(x, w, *settings)).lower(*inputs).as_text()
    # JAX never reverses a window.
    words = ", ".join(_pick(random, "true", "false") for _ in range(rank))
    before, _, after = text.replace("reverse = [false]", "").partition("window = {")
    window, _, after = after.partition("}")
    kept = window.partition("reverse")[0].rstrip(", ")
    return f"{before}window = {{{kept}{', ' * bool(kept)}reverse = [{words}]}}{after}", *inputs


@_draws("fft")
def _fft(random: Generator) -> Drawn:
    kind, shape = _pick(random, *lax.FftType.__members__.values()), _shape(random, least=2)
    lengths = shape[random.integers(len(shape)) :]
    x = _tensor(random, shape, "f4" if kind in (lax.FftType.RFFT, lax.FftType.IRFFT) else "c8")
    if kind == lax.FftType.IRFFT:  # not always the transform of real numbers
        x = np.fft.rfftn(x, lengths, range(-len(lengths), 0))
        x = _pick(random, x, _tensor(random, x.shape, "c8")).astype("c8")
    return partial(lax.fft, fft_type=kind, fft_lengths=lengths), x


def _matrices(random: Generator) -> tuple[Array, str]:
    """Return square matrices with a large diagonal, and the type of their elements."""
    kind = _pick(random, "f32", "f64", "complex<f32>")
    x = _tensor(random, (*_pick(random, (), (2,)), 3, 3), TYPES[kind])
    return np.where(np.eye(3, dtype=bool), 20, x), kind


@_draws("cholesky")
def _cholesky(random: Generator) -> Drawn:
    x, kind = _matrices(random)
    lower = _pick(random, "", "lower = true", "lower = false")
    return one_op("cholesky", [_type(x.shape, kind)], [_type(x.shape, kind)], lower), x


@_draws("triangular_solve")
def _triangular_solve(random: Generator) -> Drawn:
    a, kind = _matrices(random)
    flags = {
        name: _pick(random, "true", "false") for name in ("left_side", "lower", "unit_diagonal")
    }
    sizes = (3, 2) if flags["left_side"] == "true" else (2, 3)
    b = _tensor(random, a.shape[:-2] + sizes, a.dtype)
    turn = _pick(random, "NO_TRANSPOSE", "TRANSPOSE", "ADJOINT")
    flags["transpose_a"] = f"#stablehlo<transpose {turn}>"
    types = [_type(each.shape, kind) for each in (a, b)]
    attributes = ", ".join(map(" = ".join, flags.items()))
    return one_op("triangular_solve", types, types[1:], attributes), a, b


def _batch_norm(op: str, operands: str, results: str, random: Generator) -> Drawn:
    """Each letter stands for a whole tensor (x), or for a value for each feature (f)."""
    shape = _shape(random, 2, 2)
    axis = int(random.integers(len(shape)))
    shapes = {"x": shape, "f": shape[axis : axis + 1]}
    inputs = [np.abs(_tensor(random, shapes[each], "f4")) for each in operands]
    types = ([_type(shapes[each]) for each in side] for side in (operands, results))
    attributes = f"epsilon = 0.25 : f32, feature_index = {axis}"
    return one_op(op, next(types), next(types), attributes), *inputs


DRAWS |= {
    f"batch_norm_{name}": partial(_batch_norm, f"batch_norm_{name}", *sides)
    for name, *sides in (
        ("inference", "xffff", "x"),
        ("training", "xff", "xff"),
        ("grad", "xfffx", "xff"),
    )
}
