"""The table of what ONNX leaves open. The judge excuses it, and the generator stays clear of it.

A row looks at one node's actual inputs, and says which of its results an implementation may choose.
An elementwise op, such as Min or Relu, has no row for NaN: it must pass it on.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import cached_property, partial
from typing import Any

import ml_dtypes
import numpy as np
import onnx

from kit.core.values.arrays import Array, DType, is_inexact
from kit.formats.onnx import numpy_ops
from kit.formats.onnx.numpy_ops import adjustments, pooling
from kit.formats.onnx.simulation.operators import attributes_of, count_terms, is_exact

_OPSET_THAT_DEFINES_ALL_SHIFTS = 28
_OPSET_THAT_DEFINES_DROPOUTS_MASK = 12
_OPSET_OF_SOFTMAX_ON_ONE_AXIS = 13


class Freedom(Enum):
    """What an implementation may choose."""

    VALUE = auto()
    ORDER = auto()  # along `axis`, the same in every output
    SHAPE = auto()  # and with it every value
    SIGN_OF_ZERO = auto()


@dataclass(frozen=True)
class Undefined:
    what: str
    # For the first outputs, True at each result that is open. It broadcasts to their shape.
    results: Sequence[Any] = (True,)
    freedom: Freedom = Freedom.VALUE
    axis: int = 0
    positions: int | None = None  # an integer result is a position among so many
    may_trap: bool = False  # whether the run may end with an error instead
    safe_inputs: Sequence[Any] | None = None  # on which a kernel does not fail


@dataclass(frozen=True)
class _Use:
    """A node with its inputs, of which the floats are in f64."""

    node: onnx.NodeProto
    inputs: Sequence[Any]
    opset: int
    largest: float  # of the floats in which a sum is kept

    @cached_property
    def attributes(self) -> dict[str, Any]:
        return attributes_of(self.node)

    def input(self, position: int) -> Any:
        return self.inputs[position] if position < len(self.inputs) else None

    def with_input(self, position: int, value: Array) -> list[Any]:
        return [*self.inputs[:position], value, *self.inputs[position + 1 :]]

    def result(self, inputs: Sequence[Any], op: str | None = None) -> Array:
        """The first output for other inputs, or of another op with the same attributes."""
        op = op or self.node.op_type
        return numpy_ops.first_output(op, self.opset, inputs, self.node.attribute)

    def reached_by(self, marked: Array) -> Array:
        """Return the results of a sum or a maximum that the marked elements go into."""
        op = "ReduceMax" if self.node.op_type == "ReduceMin" else None
        return self.result(self.with_input(0, marked.astype(np.float64)), op) > 0


_Row = Callable[[_Use, Array], Undefined | None]  # it also gets the first input
_TABLE: dict[str, list[_Row]] = defaultdict(list)


def find_undefined(
    node: onnx.NodeProto, inputs: Sequence[Any], opset: int, declared: DType | None = None
) -> list[Undefined]:
    """Return what is open about the node's results on these inputs.

    `declared` is the type of the first input, if it is held in a wider one.
    """
    rows = _TABLE.get(node.op_type) if node.domain in ("", "ai.onnx") else None
    if not rows or not inputs or not isinstance(inputs[0], np.ndarray):
        return []
    is_double = (inputs[0].dtype if declared is None else declared) == np.float64
    largest = float(np.finfo(np.float64 if is_double else np.float32).max)
    use, found = _Use(node, list(map(_wide, inputs)), opset, largest), []
    with np.errstate(all="ignore"):
        for row in rows:
            if (undefined := row(use, use.inputs[0])) and any(map(np.any, undefined.results)):
                found.append(undefined)
                use = replace(use, inputs=undefined.safe_inputs or use.inputs)
    return found


def _row(operators: str) -> Callable[[_Row], _Row]:
    def register(row: _Row) -> _Row:
        for operator in operators.split():
            _TABLE[operator].append(row)
        return row

    return register


def _wide(value: Any) -> Any:
    is_float = isinstance(value, np.ndarray) and value.dtype.kind != "c" and is_inexact(value.dtype)
    return value.astype(np.float64, copy=False) if is_float else value


def _is_integer(x: Array) -> bool:
    return x.dtype.kind in "iu"


def _has_nan(x: Array) -> bool:
    return x.dtype == np.float64 and bool(np.isnan(x).any())


def _is_finite(x: Array | None) -> bool:
    return x is None or x.dtype != np.float64 or bool(np.isfinite(x).all())


# Positions


@_row("Gather GatherElements GatherND Scatter ScatterElements ScatterND")
def _index_out_of_range(use: _Use, x: Array) -> Undefined | None:
    indices = use.input(1)
    if use.node.op_type.endswith("ND"):
        sizes = np.array(x.shape[use.attributes.get("batch_dims", 0) :][: indices.shape[-1]], int)
    else:
        sizes = np.array(x.shape[use.attributes.get("axis", 0)])
    if not (outside := (indices < -sizes) | (indices >= sizes)).any():
        return None
    safe = use.with_input(1, np.where(outside, 0, indices))
    return Undefined("is given an index out of range", may_trap=True, safe_inputs=safe)


@_row("Scatter ScatterElements ScatterND")
def _written_twice(use: _Use, x: Array) -> Undefined | None:
    if use.attributes.get("reduction", b"none") != b"none":
        return None
    writes, indices = np.zeros(x.shape, np.int64), use.input(1)
    if use.node.op_type == "ScatterND":
        places = list(np.moveaxis(indices, -1, 0))
    else:
        places = list(np.indices(indices.shape, sparse=True))
        places[use.attributes.get("axis", 0)] = indices
    np.add.at(writes, tuple(places), 1)
    return Undefined("writes one element twice", [writes > 1], may_trap=True)


@_row("MaxUnpool")
def _unpooled_twice(use: _Use, x: Array) -> Undefined | None:
    order = np.argsort(use.input(1), axis=None)
    places, values = use.input(1).ravel()[order], x.ravel()[order]
    clashes = (places[1:] == places[:-1]) & (values[1:] != values[:-1])
    return Undefined("writes two values to one element", [clashes.any()])


@_row("NegativeLogLikelihoodLoss SoftmaxCrossEntropyLoss")
def _class_out_of_range(use: _Use, x: Array) -> Undefined | None:
    target = use.input(1)
    outside = (target < 0) | (target >= x.shape[1])
    outside &= target != use.attributes.get("ignore_index")
    return Undefined("is given a class out of range", [outside.any()], may_trap=True)


@_row("ConvTranspose")
def _negative_padding(use: _Use, x: Array) -> Undefined | None:
    if not use.attributes.get("auto_pad", b"").startswith(b"SAME"):
        return None
    is_negative = adjustments.conv_transpose_padding(x, use.input(1), use.attributes).min() < 0
    return Undefined("would need negative padding for its shape", [is_negative])


@_row("MaxPool AveragePool LpPool")
def _ceil_mode_without_padding(use: _Use, x: Array) -> Undefined | None:
    """ONNX's text ignores `ceil_mode` there, and its shape inference does not."""
    if use.attributes.get("auto_pad") != b"VALID" or not use.attributes.get("ceil_mode"):
        return None
    ones = np.ones((1, 1, *x.shape[2:]), bool)
    by_text = pooling.count(ones, use.attributes)
    inferred = pooling.count(ones, use.attributes | {"auto_pad": b"NOTSET"})
    what = "has both auto_pad = VALID and ceil_mode, for which ONNX gives two shapes"
    return Undefined(what, [by_text.shape != inferred.shape] * 2, Freedom.SHAPE)


@_row("GridSample RoiAlign MaxRoiPool")
def _coordinate_is_no_number(use: _Use, x: Array) -> Undefined | None:
    # Each kernel converts a coordinate to an integer, often of 32 bits.
    if not (unfit := ~(np.abs(use.input(1)) * max(x.shape) < 2**31)).any():
        return None
    is_grid = use.node.op_type == "GridSample"
    results = unfit.any(-1)[:, None] if is_grid else unfit.any(-1).reshape(-1, 1, 1, 1)
    safe = use.with_input(1, np.where(unfit, 0, use.input(1)))
    return Undefined("is given a coordinate that no integer holds", [results], safe_inputs=safe)


# Integers


@_row("Cast CastLike")
def _cast_out_of_range(use: _Use, x: Array) -> Undefined | None:
    if x.dtype != np.float64:
        return None
    if use.node.op_type == "CastLike":
        dtype = use.input(1).dtype
    elif isinstance(use.attributes["to"], int):
        dtype = onnx.helper.tensor_dtype_to_np_dtype(use.attributes["to"])
    else:
        return None
    if dtype == ml_dtypes.float8_e8m0fnu:
        return Undefined("converts a negative number to a type without a sign", [np.signbit(x)])
    if "int" not in dtype.name:
        return None
    limits = ml_dtypes.iinfo(dtype)
    fits = (np.trunc(x) >= limits.min) & (x < limits.max + 1.0)
    what = f"converts a NaN, an infinity or a float out of range to {dtype.name}"
    safe = use.with_input(0, np.where(fits, x, 0))
    return Undefined(what, [~fits], may_trap=True, safe_inputs=safe)


@_row("OneHot")
def _class_is_no_integer(use: _Use, x: Array) -> Undefined | None:
    if x.dtype != np.float64:
        return None
    unfit = ~(np.abs(x) < 2.0**63)
    results = np.expand_dims(unfit, use.attributes.get("axis", -1))
    safe = use.with_input(0, np.where(unfit, 0, x))
    return Undefined("is given a class that no integer holds", [results], safe_inputs=safe)


@_row("QuantizeLinear DynamicQuantizeLinear")
def _quantises_nan(use: _Use, x: Array) -> Undefined | None:
    """Find a NaN or a bad scale in a quantisation.

    A value beyond the range is defined: it saturates.
    """
    if use.node.op_type == "DynamicQuantizeLinear":
        return Undefined("takes its scale from a NaN or an infinity", [not _is_finite(x)] * 3)
    if not _is_finite(scale := use.input(1)) or not scale.all():
        return Undefined("is given a scale that is zero or not finite")
    if not _has_nan(x) or use.result(use.with_input(0, np.zeros_like(x))).dtype.name[0] == "f":
        return None
    return Undefined("converts a NaN to an integer", [np.isnan(x)])


@_row("Resize Upsample GridSample")
def _interpolated_integer(use: _Use, x: Array) -> Undefined | None:
    if not _is_integer(x) or is_exact(use.node):
        return None
    # Even a whole number may come out just short and be truncated, so only a copy is defined.
    distinct = np.random.default_rng(0).random(x.shape)
    is_copy = np.isin(use.result(use.with_input(0, distinct)), [0, *distinct.flat])
    return Undefined("interpolates integers, with no rule for rounding", [~is_copy])


@_row("Div Mod")
def _division_by_zero(use: _Use, x: Array) -> Undefined | None:
    if not _is_integer(x):
        return None
    divisor = use.input(1)
    bad = (divisor == 0) | ((x == np.iinfo(x.dtype).min) & (divisor.astype(np.float64) == -1))
    safe = [x, np.where(bad, 1, divisor).astype(divisor.dtype)]
    what = "divides an integer by zero, or overflows"
    return Undefined(what, [bad], may_trap=True, safe_inputs=safe)


@_row("BitShift")
def _shift_too_far(use: _Use, x: Array) -> Undefined | None:
    if use.opset >= _OPSET_THAT_DEFINES_ALL_SHIFTS:
        return None
    too_far = (use.input(1) >= 8 * x.itemsize) | (use.input(1) < 0)
    return Undefined("shifts by the whole width or more", [too_far], may_trap=True)


@_row("Pow")
def _negative_power(use: _Use, x: Array) -> Undefined | None:
    if not _is_integer(x):
        return None
    exponent = use.input(1)
    negative = (exponent < 0) & (np.abs(x) != 1)
    safe = [x, np.where(negative, 0, exponent).astype(exponent.dtype)]
    what = "raises an integer to a negative power"
    return Undefined(what, [negative], may_trap=True, safe_inputs=safe)


@_row("""
    Add Sub Mul Neg Abs Pow PRelu MatMul Gemm Einsum CumSum CumProd ScatterElements ScatterND
    ReduceSum ReduceProd ReduceL1 ReduceL2 ReduceSumSquare ReduceMean ReduceLogSum ReduceLogSumExp
""")
def _integer_overflow(use: _Use, x: Array) -> Undefined | None:
    """Find integers that overflow.

    ONNX does not say that integers wrap around, and ONNX Runtime saturates some.
    """
    op = use.node.op_type
    if not _is_integer(x) or (op.startswith("Scatter") and "reduction" not in use.attributes):
        return None
    settings = (1,) if op.startswith(("Reduce", "Cum", "Scatter")) else ()
    floats = [
        each if each is None or position in settings else each.astype(np.float64)
        for position, each in enumerate(use.inputs)
    ]
    op = {"ReduceMean": "ReduceSum", "ReduceL2": "ReduceSumSquare"}.get(op, op)
    if op == "ReduceSum" and use.opset >= 13 and "axes" in use.attributes:  # it became an input
        axes, kept = np.array(use.attributes["axes"]), use.attributes.get("keepdims", 1)
        use = replace(use, node=onnx.helper.make_node(op, [], [], keepdims=kept), inputs=[x, axes])
        floats.append(axes)
    true, limits = use.result(floats, op), np.iinfo(x.dtype)
    outside = ~((true >= limits.min) & (true <= float(limits.max)))
    # f64 is too coarse for the edges of 64 bits. There, a result that wrapped is far from it.
    is_coarse = any(np.abs(each).max(initial=0) > 2**53 for each in (true, floats[0]))
    if is_coarse and not op.startswith("ReduceLog"):
        outside = outside | (np.abs(true - use.result(use.inputs, op)) > 2.0**62)
    return Undefined("overflows an integer", [outside])


# Ranks and ties

_RANKS_NAN = "meets a NaN, which has no rank"


@_row("ArgMax ArgMin TopK")
def _nan_among_candidates(use: _Use, x: Array) -> Undefined | None:
    if not _has_nan(x):
        return None
    is_top_k = use.node.op_type == "TopK"
    axis = use.attributes.get("axis", -1 if is_top_k else 0)
    rows = np.isnan(x).any(axis, keepdims=bool(use.attributes.get("keepdims", 1)))
    return Undefined(_RANKS_NAN, [rows, rows], positions=x.shape[axis])


@_row("ReduceMax ReduceMin GlobalMaxPool MaxPool")
def _nan_in_a_maximum(use: _Use, x: Array) -> Undefined | None:
    if not _has_nan(x):
        return None
    if use.node.op_type == "MaxPool":
        return Undefined(_RANKS_NAN, [pooling.count(np.isnan(x), use.attributes) > 0] * 2)
    return Undefined(_RANKS_NAN, [use.reached_by(np.isnan(x))])


@_row("ScatterElements ScatterND")
def _nan_in_a_scattered_maximum(use: _Use, x: Array) -> Undefined | None:
    reduction, updates = use.attributes.get("reduction"), use.input(2)
    if reduction not in (b"max", b"min") or not (_has_nan(x) or _has_nan(updates)):
        return None
    mark = 1.0 if reduction == b"max" else -1.0
    marked = use.result([mark * np.isnan(x), use.input(1), mark * np.isnan(updates)])
    return Undefined(_RANKS_NAN, [marked != 0])


@_row("Hardmax")
def _nan_in_a_row(use: _Use, x: Array) -> Undefined | None:
    return Undefined(_RANKS_NAN, [_rows_with(np.isnan(x), use)])


@_row("Unique")
def _unique_nan(use: _Use, x: Array) -> Undefined | None:
    return Undefined(_RANKS_NAN, [True] * 4, Freedom.SHAPE) if _has_nan(x) else None


@_row("TopK")
def _unsorted(use: _Use, x: Array) -> Undefined | None:
    if use.attributes.get("sorted", 1) or np.all(use.input(1) <= 1):
        return None
    what = "has sorted = 0, and so may give its results in any order"
    return Undefined(what, [True, True], Freedom.ORDER, use.attributes.get("axis", -1))


@_row("MaxPool")
def _tie_in_a_window(use: _Use, x: Array) -> Undefined | None:
    if not any(use.node.output[1:]):
        return None
    tied = pooling.ties(x, use.attributes)
    return Undefined(
        "gives the index of one of several equal values", [False, tied], positions=x.size
    )


@_row("NonMaxSuppression")
def _tied_scores(use: _Use, boxes: Array) -> Undefined | None:
    scores, least = np.sort(use.input(1)), use.input(4)
    tied = scores[..., 1:] == scores[..., :-1]
    if least is not None and least.size:
        tied &= scores[..., 1:] >= least.item()
    is_open = tied.any() or _has_nan(scores) or not _is_finite(boxes)
    return Undefined("meets equal scores, or a NaN", [is_open], Freedom.SHAPE)


def _rows_with(marked: Array, use: _Use) -> Any:
    if use.opset >= _OPSET_OF_SOFTMAX_ON_ONE_AXIS:
        return marked.any(use.attributes.get("axis", -1), keepdims=True)
    trailing = range(marked.ndim)[use.attributes.get("axis", 1) :]
    return marked.any(tuple(trailing), keepdims=True)


# Nothing to compute from


@_row("ReduceMean GlobalAveragePool GlobalMaxPool")
def _of_nothing(use: _Use, x: Array) -> Undefined | None:
    if x.size or not use.result(use.inputs).size:
        return None
    return Undefined("reduces no values", may_trap=_is_integer(x))


@_row("MaxPool AveragePool")
def _window_of_padding(use: _Use, x: Array) -> Undefined | None:
    if use.attributes.get("count_include_pad"):
        return None
    empty = pooling.count(np.ones((1, 1, *x.shape[2:]), bool), use.attributes) == 0
    return Undefined("has a window with nothing but padding", [empty, empty])


@_row("Dropout")
def _mask_outside_training(use: _Use, x: Array) -> Undefined | None:
    is_open = use.opset < _OPSET_THAT_DEFINES_DROPOUTS_MASK and any(use.node.output[1:])
    return Undefined("gives a mask although it drops nothing", [False, is_open])


# Infinities, where two readings of ONNX part


@_row("Clip")
def _infinity_without_a_bound(use: _Use, x: Array) -> Undefined | None:
    """Find an infinity that a Clip has no bound for.

    Its text says that a bound defaults to the largest finite number, and its body skips it.
    """
    if x.dtype != np.float64:
        return None
    low, high = (
        use.attributes.get(name) if use.input(position) is None else use.input(position)
        for position, name in ((1, "min"), (2, "max"))
    )
    kept = x if low is None and high is None else np.clip(x, low, high)
    results = (np.isneginf(kept) & (low is None)) | (np.isposinf(kept) & (high is None))
    return Undefined("has no bound on the side of an infinity, which it may keep or not", [results])


@_row("Softmax LogSoftmax")
def _infinite_logit(use: _Use, x: Array) -> Undefined | None:
    """Find the rows of a softmax that hold an infinity.

    Its formula makes only that value NaN, and its body the whole row.
    """
    results = _rows_with(np.isposinf(x), use) & np.isfinite(x)
    return Undefined("meets an infinity, which may or may not spoil its row", [results])


@_row("Attention")
def _infinite_score(use: _Use, x: Array) -> Undefined | None:
    is_open = not all(map(_is_finite, [*use.inputs[:3], *use.inputs[4:6]]))
    return Undefined("meets an infinity or a NaN, which a mask may or may not hide", [is_open])


@_row("""
    ReduceSum CumSum Sum MatMul Gemm Einsum Conv ConvTranspose
    ReduceMean Mean AveragePool GlobalAveragePool
""")
def _partial_sum_overflows(use: _Use, x: Array) -> Undefined | None:
    floats = [each for each in use.inputs if each is not None and each.dtype == np.float64]
    if not any(map(partial(_is_huge, use), floats)):
        return None
    sizes = use.result([np.abs(y) if any(y is f for f in floats) else y for y in use.inputs])
    if "Mean" in use.node.op_type or "Average" in use.node.op_type:
        sizes = sizes * count_terms(use.node, [each.shape for each in floats], sizes.size)
    true = use.result(use.inputs)
    is_open = (sizes > use.largest) & ~np.isnan(true)
    if not all(map(_is_finite, floats)):  # an infinite term decides, unless the others can overflow
        finite = [np.nan_to_num(y, posinf=0, neginf=0) if y is not None else y for y in use.inputs]
        found = _partial_sum_overflows(replace(use, inputs=finite), x)
        is_open &= found.results[0] if found else False
    return Undefined("has a sum that overflows in some orders of its terms", [is_open])


@_row("LpNormalization LpPool GlobalLpPool InstanceNormalization LRN")
def _power_overflows(use: _Use, x: Array) -> Undefined | None:
    total = (np.abs(x[np.isfinite(x)]) ** use.attributes.get("p", 2)).sum()
    return Undefined("has a sum of powers that may overflow", [total > use.largest])


def _is_huge(use: _Use, x: Array) -> bool:
    """Whether a sum of products of such values comes anywhere near overflow."""
    limit = use.largest**0.4
    if -limit < x.min(initial=0) and x.max(initial=0) < limit:
        return False
    return bool((np.abs(x[np.isfinite(x)]) >= limit).any())


@_row("Conv ConvTranspose Gemm Resize Upsample GridSample RoiAlign DeformConv Det DFT STFT")
def _zero_times_infinity(use: _Use, x: Array) -> Undefined | None:
    """A term with no weight, or one that is padding, may be skipped or may give NaN."""
    what = "may or may not multiply an infinity or a NaN by zero"
    match use.node.op_type:
        case "Conv":
            is_padded = any(use.attributes.get("pads", ()))
            is_padded |= use.attributes.get("auto_pad", b"").startswith(b"SAME")
            return Undefined(what, [is_padded and not _is_finite(use.input(1))])
        case "ConvTranspose":
            return Undefined(what, [not _is_finite(use.input(1))])
        case "Gemm":
            terms = {"alpha": use.inputs[:2], "beta": use.inputs[2:]}
            unweighted = [y for name in terms if use.attributes.get(name) == 0 for y in terms[name]]
            return Undefined(what, [not all(map(_is_finite, unweighted))])
        case "Det":
            return Undefined(what, [~np.isfinite(x).all((-2, -1))])
    return Undefined(what, [not is_exact(use.node) and not _is_finite(x)])


@_row("""
    Max Min Relu Clip Sign Mod ReduceMax ReduceMin MaxPool GlobalMaxPool
    ReduceSum ReduceMean CumSum AveragePool GlobalAveragePool MatMul Gemm Einsum Conv
""")
def _sign_of_zero(use: _Use, x: Array) -> Undefined | None:
    """Find zeros whose sign is open.

    Either zero may count as the larger, and a sum may or may not start from +0.
    """
    floats = [each for each in use.inputs if each is not None and each.dtype == np.float64]
    if use.node.op_type in ("MatMul", "Gemm", "Einsum", "Conv"):  # a product makes -0 from +0
        is_open = not all(each.all() for each in floats)
    else:
        is_open = any(np.signbit(each[each == 0]).any() for each in floats)
    return Undefined("may give a zero either sign", [is_open], Freedom.SIGN_OF_ZERO)
