"""What the kit's StableHLO interpreter leaves open, on modules as the bindings export them."""

import numpy as np
import pytest

from kit.core.values.arrays import element_name
from kit.formats.mlir.interpreter.machine import Op
from kit.formats.mlir.stablehlo.evaluate import evaluate, measure_rounding


def op(name, operands=(), results=(), types=(), operand_types=(), regions=(), **attributes):
    return dict(locals())


def module_of(name, inputs, types, returned, **attributes):
    """A `main` with one op. A type is an element and a shape."""
    arguments, results = list(range(len(inputs))), [100 + n for n in range(len(types))]
    body = [
        op(name, arguments, results, types, inputs, **attributes),
        op("func.return", [results[index] for index in returned]),
    ]
    main = op("func.func", regions=[[{"arguments": arguments, "ops": body}]], sym_name="main")
    return op("builtin.module", regions=[[{"arguments": [], "ops": [main]}]])


def test_only_a_division_by_zero_excuses_a_crash():
    pair, values = ["i32", [2]], (np.int32([6, 6]), np.int32([40, 0]))
    shifted, divided = (
        evaluate(module_of(f"stablehlo.{name}", [pair, pair], [pair], [0]), "", values)
        for name in ("shift_left", "divide")
    )
    assert "shift" in shifted["left_open"] and not shifted["may_trap"]
    assert "by zero" in divided["may_trap"]


def test_only_the_value_that_is_open_is_not_judged():
    pair = ["i32", [2]]
    module = module_of("stablehlo.divide", [pair, pair], [pair], [0])
    [rounding] = measure_rounding(module, "", (np.int32([6, 6]), np.int32([3, 0])), None, 60)
    assert rounding["undefined"].tolist() == [False, True]


def test_eigenvalues_are_judged_and_the_signs_of_eigenvectors_are_not():
    matrix = ["f32", [2, 2]]
    attributes = {
        "call_target_name": '"lapack_ssyevd_ffi"',
        "mhlo.backend_config": "{mode = 86 : ui8, uplo = 76 : ui8}",
    }
    types = [matrix, ["f32", [2]], ["i32", []]]
    module = module_of("stablehlo.custom_call", [matrix], types, [0, 1], **attributes)
    inputs = (np.float32([[2, 99], [1, 2]]),)  # only the lower triangle is read
    assert evaluate(module, "", inputs)["outputs"][1].tolist() == [1, 3]
    vectors, values = measure_rounding(module, "", inputs, None, 60)
    assert vectors["undefined"].all() and not values["undefined"].any()
    assert values["error"].max() < 1e-3


@pytest.mark.parametrize(
    ("name", "operands", "result", "expected"),
    [
        ("power", [np.int32([3, -2, -2]), np.int32([70, 31, 32])], "i32", [True, False, True]),
        ("add", [np.int64([2**63 - 2, 2**63 - 1]), np.int64([1, 1])], "i64", [False, True]),
        ("subtract", [np.uint8([1, 2]), np.uint8([2, 2])], "ui8", [True, False]),
        ("multiply", [np.int8([64, -64]), np.int8([2, 2])], "i8", [True, False]),
        ("negate", [np.int8([-128, 127])], "i8", [True, False]),
        ("abs", [np.int8([-128, -127])], "i8", [True, False]),
        ("convert", [np.int32([128, -128])], "i8", [True, False]),
        ("dot", [np.int8([[100, 100], [1, 2]]), np.int8([1, 1])], "i8", [True, False]),
    ],
)
def test_an_integer_that_overflows_is_left_open(name, operands, result, expected):
    types = [[element_name(each.dtype), each.shape] for each in operands]
    module = module_of(f"stablehlo.{name}", types, [[result, [len(expected)]]], [0])
    [rounding] = measure_rounding(module, "", operands, None, 60)
    assert rounding["undefined"].tolist() == expected


def bits(exponent, mantissa):
    return {"exponent_bits": f"{exponent} : i32", "mantissa_bits": f"{mantissa} : i32"}


def elementwise(name, operands, **attributes):
    """Return the op's values, and whether each is left open."""
    kind = [element_name(operands[0].dtype), operands[0].shape]
    module = module_of(f"stablehlo.{name}", [kind] * len(operands), [kind], [0], **attributes)
    [rounding] = measure_rounding(module, "", operands, None, 60)
    shape = (len(operands[0]), -1)
    is_open = np.zeros(shape[0]) if rounding["undefined"] is None else rounding["undefined"]
    return evaluate(module, "", operands)["outputs"][0].tolist(), is_open.reshape(shape).any(1)


@pytest.mark.parametrize(
    ("name", "operands", "attributes", "expected"),
    [
        ("reduce_precision", [np.float32([3, 3.5, 2.5, -6])], bits(4, 0), [None, 4, 2, None]),
        ("reduce_precision", [np.float32([1.25, 1.75, 300])], bits(4, 1), [1, 2, np.inf]),
        ("reduce_precision", [np.float16([2e-5, 6e-6])], bits(5, 2), [2**-16, 0]),
        ("sqrt", [np.complex64([-4, -4, 4]).conj()], {}, [None, None, 2]),
        ("sqrt", [np.complex64([-4, 3 + 4j])], {}, [2j, 2 + 1j]),
        ("power", [np.complex64([0.1j, 2j, 0]), np.complex64([3e38, 2, 2])], {}, [None, -4, 0]),
        # XLA and IREE both give the first operand, and 1.
        ("maximum", [np.complex64([2 + 1j]), np.complex64([2 + 3j])], {}, [2 + 3j]),
        ("power", [np.int32([0]), np.int32([64])], {}, [0]),
    ],
)
def test_an_op_gives_the_specified_value_or_leaves_it_open(name, operands, attributes, expected):
    values, is_open = elementwise(name, operands, **attributes)
    assert [None if no else each for each, no in zip(values, is_open, strict=True)] == expected


def test_a_reduction_need_not_use_its_initial_value():
    scalar, types = ["f32", []], [["f32", [2, 1]], ["f32", []]]
    body = [op("stablehlo.minimum", [7, 8], [9], [scalar], [scalar] * 2), op("return", [9])]
    given = {"regions": [[{"arguments": [7, 8], "ops": body}]], "dimensions": "array<i64: 1>"}
    module = module_of("stablehlo.reduce", types, [["f32", [2]]], [0], **given)
    inputs = np.float32([[1], [4]]), np.array(2, "f4")
    assert evaluate(module, "", inputs)["outputs"][0].tolist() == [1, 2]
    assert measure_rounding(module, "", inputs, None, 60)[0]["undefined"].tolist() == [False, True]


@pytest.mark.parametrize(
    ("text", "numbers"),
    [
        ("dense<2> : tensor<3xi64>", [2, 2, 2]),
        ("dense<1> : tensor<2x2xi64>", [1, 1, 1, 1]),
        ("dense<> : tensor<0xi64>", []),
        ('dense<"0x0100000002000000"> : tensor<2xi32>', [1, 2]),
        ("array<i64: 4>", [4]),
        ("-1 : i64", [-1]),
    ],
)
def test_a_list_of_integers_is_read_however_it_is_printed(text, numbers):
    assert Op.of(op("any", sizes=text)).integers("sizes") == numbers
