"""The MLIR interpreter against MLIR's own constant folder, IREE and XLA, on drawn values."""

import importlib
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from support import seeded

from kit.formats.mlir.interpreter.evaluate import evaluate

TYPES = {"i1": "bool", "i8": "int8", "i32": "int32", "i64": "int64", "f32": "float32"}
few = settings(seeded, max_examples=12, phases=[Phase.generate])  # shrinking would take minutes


def bindings():
    return importlib.import_module("kit.formats.mlir.worker.exporting")


@pytest.fixture(scope="module", autouse=True)
def bindings_in_this_process():
    """A request to the worker for each example would be slow. Its settings are undone after."""
    from iree.compiler import ir
    from iree.compiler._mlir_libs._mlir import globals as mlir

    dialects = list(mlir.dialect_search_modules)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("KIT_MLIR_PACKAGE", "iree.compiler")
        bindings()
    yield
    mlir.dialect_search_modules = dialects
    ir.Location.current.__exit__(None, None, None)
    ir.Context.current.__exit__(None, None, None)


def interpreted(text, *inputs, function="main"):
    return evaluate(exported(text), text, function, tuple(map(np.asarray, inputs)))


@cache
def exported(text):
    return bindings().export_module(text.encode())


def on_constants(op, types, values):
    def literal(kind, value):
        return hex(np.float32(value).view("u4")) if kind == "f32" else int(value)

    *operands, result = types
    lines = [
        f"%{name} = arith.constant {literal(kind, value)} : {kind}"
        for name, kind, value in zip("abc", operands, values, strict=False)
    ]
    body = " ".join(lines)
    return f"func.func @main() -> {result} {{ {body} %y = {op} return %y : {result} }}"


def folded(text):
    """The result by MLIR's folder, or None if it declines."""
    module = bindings().parse(text.encode())
    bindings().passmanager.PassManager.parse("builtin.module(canonicalize)").run(module.operation)
    ops = [op.operation.name for op in module.body.operations[0].regions[0].blocks[0].operations]
    return interpreted(str(module))["outputs"][0] if ops[:-1] == ["arith.constant"] else None


def numbers(kind):
    if kind == "f32":
        halves = st.integers(-9, 9).map(lambda n: n / 2)
        return halves | st.floats(width=32) | st.sampled_from([-0.0, 3e9, np.nan])
    limits = np.iinfo(TYPES[kind])
    edges = st.sampled_from([limits.min, limits.max, -1])
    return st.integers(0, 9) | edges | st.integers(limits.min, limits.max)


def each(names, form, *types):
    return [(form.format(name), types) for name in names.split()]


INTEGER_OPS = """addi subi muli divsi divui remsi remui floordivsi ceildivsi ceildivui maxsi maxui
    minsi minui andi ori xori shli shrsi shrui"""
FLOAT_TESTS = "false oeq ogt oge olt ole one ord ueq ugt uge ult ule une uno true"
FUNCTIONS = """absf ceil floor trunc round roundeven sqrt rsqrt cbrt exp exp2 expm1 log log2 log10
    log1p sin cos tan sinh cosh tanh asin acos atan asinh acosh atanh erf"""
SCALAR_OPS = [
    *each(INTEGER_OPS, "arith.{} %a, %b : i8", "i8", "i8", "i8"),
    *each(INTEGER_OPS, "arith.{} %a, %b : i64", "i64", "i64", "i64"),
    *each("eq ne slt sle sgt sge ult ule ugt uge", "arith.cmpi {}, %a, %b : i8", "i8", "i8", "i1"),
    *each(FLOAT_TESTS, "arith.cmpf {}, %a, %b : f32", "f32", "f32", "i1"),
    *each("addf subf mulf divf remf maximumf minimumf", "arith.{} %a, %b : f32", *["f32"] * 3),
    *each("maxnumf minnumf", "arith.{} %a, %b : f32", *["f32"] * 3),
    *each("powf atan2 copysign", "math.{} %a, %b : f32", *["f32"] * 3),
    *each(FUNCTIONS, "math.{} %a : f32", "f32", "f32"),
    *each("fptosi fptoui", "arith.{} %a : f32 to i32", "f32", "i32"),
    *each("sitofp uitofp", "arith.{} %a : i32 to f32", "i32", "f32"),
    *each("extsi extui", "arith.{} %a : i8 to i32", "i8", "i32"),
    *each("i1", "arith.trunci %a : i32 to {}", "i32", "i1"),
    *each("i8", "arith.trunci %a : i32 to {}", "i32", "i8"),
]


@settings(few, max_examples=8)
@given(st.data())
def test_scalar_ops_give_what_mlir_folds_them_to(data):
    drawn = {kind: [data.draw(numbers(kind)) for _ in "ab"] for kind in ("i8", "i32", "i64", "f32")}
    compared = 0
    for op, types in SCALAR_OPS:
        text = on_constants(op, types, drawn[types[0]])
        ours = interpreted(text)
        assert "unknown" not in ours
        if "outputs" in ours and (theirs := folded(text)) is not None:
            [got], compared = ours["outputs"], compared + 1
            if got.dtype.kind == "f":
                np.testing.assert_allclose(got, theirs, rtol=1e-6, atol=1e-44, err_msg=text)
                assert "numf" in op or got != 0 or np.signbit(got) == np.signbit(theirs), text
            else:
                assert got == theirs, text
    assert compared > len(SCALAR_OPS) / 2


@pytest.mark.parametrize(
    ("op", "types", "bad", "good"),
    [
        ("arith.divsi %a, %b : i8", "i8 i8 i8", (1, 0), (1, 1)),
        ("arith.remsi %a, %b : i8", "i8 i8 i8", (-128, -1), (-127, -1)),
        ("arith.divui %a, %b : i8", "i8 i8 i8", (1, 0), (-128, -1)),
        ("arith.divsi %a, %b exact : i8", "i8 i8 i8", (7, 2), (-8, 2)),
        ("arith.shrui %a, %b : i8", "i8 i8 i8", (1, 8), (1, 7)),
        ("arith.shrsi %a, %b exact : i8", "i8 i8 i8", (3, 1), (-4, 2)),
        ("arith.shli %a, %b overflow<nsw> : i8", "i8 i8 i8", (64, 1), (-64, 1)),
        ("arith.addi %a, %b overflow<nsw> : i8", "i8 i8 i8", (127, 1), (-1, 1)),
        ("arith.addi %a, %b overflow<nuw> : i8", "i8 i8 i8", (-1, 1), (127, 1)),
        ("arith.trunci %a overflow<nsw> : i32 to i8", "i32 i8", (128,), (-128,)),
        ("arith.extui %a nneg : i8 to i32", "i8 i32", (-1,), (1,)),
        ("arith.fptosi %a : f32 to i8", "f32 i8", (128,), (-128.5,)),
        ("arith.fptoui %a : f32 to i8", "f32 i8", (-1,), (255,)),
        ("arith.addf %a, %b fastmath<fast> : f32", "f32 f32 f32", (np.inf, 1), (0, 0)),
        ("arith.cmpf olt, %a, %b fastmath<nnan> : f32", "f32 f32 i1", (np.nan, 1), (np.inf, 1)),
    ],
)
def test_poison_and_undefined_behaviour_give_no_result(op, types, bad, good):
    assert "undefined" in interpreted(on_constants(op, types.split(), bad))
    assert "outputs" in interpreted(on_constants(op, types.split(), good))


V, M, R = "tensor<4xf32>", "tensor<3x4xf32>", "!torch.vtensor<[3,4],f32>"
ZERO = "%z = arith.constant 0.0 : f32 %c0 = arith.constant 0 : index %c1 = arith.constant 1 : index"


def function(result, body, name="main", x=M):
    return f"func.func @{name}(%x: {x}) -> {result} {{ {ZERO} {body} return %y : {result} }}"


def filled(kind):
    return (
        f"%e = tensor.empty() : {kind} %o = linalg.fill ins(%z : f32) outs(%e : {kind}) -> {kind}"
    )


def by_columns(iterator, out="%o"):
    return f"""{filled(V)} %y = linalg.generic {{iterator_types = ["{iterator}", "parallel"],
        indexing_maps = [affine_map<(d0, d1) -> (d0, d1)>, affine_map<(d0, d1) -> (d1)>]}}
        ins(%x : {M}) outs({out} : {V}) {{ ^bb0(%a: f32, %b: f32):
          %m = arith.maximumf %a, %b : f32 linalg.yield %m : f32 }} -> {V}"""


def aten(op, result=R, more=""):
    constants = "%one = torch.constant.int 1 %no = torch.constant.bool false"
    return (
        result,
        f"{constants} %none = torch.constant.none {more} %y = torch.aten.{op} -> {result}",
        R,
    )


@pytest.mark.parametrize(
    ("kind", "result", "body", "x"),
    [
        ("undefined", V, by_columns("reduction", "%e"), M),
        ("unknown", V, by_columns("parallel"), M),
        ("unknown", M, f"%y = func.call @main(%x) : ({M}) -> {M}", M),
        ("unknown", "f16", "%y = arith.truncf %z downward : f32 to f16", M),
        (
            "undefined",
            "tensor<2x4xf32>",
            "%y = tensor.cast %x : tensor<?x4xf32> to tensor<2x4xf32>",
            "tensor<?x4xf32>",
        ),
        ("undefined", "index", "%y = util.assume.int %c1<umin = 2> : index", M),
        ("outputs", "index", "%y = util.assume.int %c1[<udiv = 2>, <umax = 1>] : index", M),
        (
            "outputs",
            "index",
            "%p = arith.constant 99 : index %s = arith.shli %c1, %p : index "
            "%f = arith.constant false %y = arith.select %f, %s, %c1 : index",
            M,
        ),
        ("undefined", *aten(f"bernoulli %x, %none : {R}, !torch.none")),
        (
            "undefined",
            *aten(
                f"argsort %x, %one, %no : {R}, !torch.int, !torch.bool",
                "!torch.vtensor<[3,4],si64>",
            ),
        ),
        (
            "undefined",
            *aten(f"empty_like %x, %none, %none, %none, %none, %none : {R}" + ", !torch.none" * 5),
        ),
    ],
)
def test_what_has_no_one_meaning_is_not_guessed(kind, result, body, x):
    assert kind in interpreted(function(result, body, x=x), np.full((3, 4), 0.5, "f4"))


IMAGE = "tensor<1x3x4x1xf32>"
AS_IMAGE = (
    f"%i = tensor.expand_shape %x [[0, 1], [2, 3]] output_shape [1, 3, 4, 1] : {M} into {IMAGE}"
)
SMALL, TURNED, POOLED = "tensor<2x2xf32>", "tensor<4x3xf32>", "tensor<1x2x2x1xf32>"
CORNER = f"%s = tensor.extract_slice %x[1, 0] [2, 2] [1, 3] : {M} to {SMALL}"
TENSOR_OPS = {
    "generic": (V, by_columns("reduction")),
    "matmul": (
        "tensor<3x3xf32>",
        f"""%u = tensor.empty() : {TURNED} {filled("tensor<3x3xf32>")}
        %t = linalg.transpose ins(%x : {M}) outs(%u : {TURNED}) permutation = [1, 0]
        %y = linalg.matmul ins(%x, %t : {M}, {TURNED})
          outs(%o : tensor<3x3xf32>) -> tensor<3x3xf32>""",
    ),
    "pooling": (
        POOLED,
        f"""{AS_IMAGE} {filled(POOLED)} %w = tensor.empty() : {SMALL}
        %y = linalg.pooling_nhwc_sum {{strides = dense<1> : tensor<2xi64>,
          dilations = dense<[1, 2]> : tensor<2xi64>}}
        ins(%i, %w : {IMAGE}, {SMALL}) outs(%o : {POOLED}) -> {POOLED}""",
    ),
    "softmax": (
        M,
        f"%o = tensor.empty() : {M} "
        f"%y = linalg.softmax dimension(1) ins(%x : {M}) outs(%o : {M}) -> {M}",
    ),
    "slices": (
        M,
        f"{CORNER} %y = tensor.insert_slice %s into %x[0, 1] [2, 2] [2, 1] : {SMALL} into {M}",
    ),
    "pad": (
        "tensor<4x6xf32>",
        f"""%y = tensor.pad %x low[1, 0] high[0, 2] {{
        ^bb0(%i: index, %j: index): tensor.yield %z : f32 }} : {M} to tensor<4x6xf32>""",
    ),
    "concat": (
        "tensor<24xf32>",
        f"""%c = tensor.concat dim(1) %x, %x : ({M}, {M}) -> tensor<3x8xf32>
        %y = tensor.collapse_shape %c [[0, 1]] : tensor<3x8xf32> into tensor<24xf32>""",
    ),
    "loop": (
        M,
        f"""%n = arith.constant 3 : index
        %y = scf.for %i = %c0 to %n step %c1 iter_args(%t = %x) -> {M} {{
          %v = tensor.extract %t[%i, %i] : {M} %big = arith.cmpf ogt, %v, %z : f32
          %r = scf.if %big -> {M} {{ %d = arith.addf %t, %x : {M} scf.yield %d : {M} }}
            else {{ %d = arith.negf %t : {M} scf.yield %d : {M} }}
          scf.yield %r : {M} }}""",
    ),
    "cumsum": aten(f"cumsum %x, %one, %none : {R}, !torch.int, !torch.none"),
    "argmax": aten(
        f"argmax %x, %one, %no : {R}, !torch.int, !torch.bool", "!torch.vtensor<[3],si64>"
    ),
    "triu": aten(f"triu %x, %one : {R}, !torch.int"),
}
MODULE = "\n".join(function(*parts[:2], name, *parts[2:]) for name, parts in TENSOR_OPS.items())


@pytest.fixture(scope="module")
def compiled():
    from iree import compiler, runtime

    flags = ["--iree-llvmcpu-target-cpu=generic"]
    binary = compiler.compile_str(MODULE, target_backends=["llvm-cpu"], extra_args=flags)
    return runtime.load_vm_flatbuffer(binary, driver="local-sync")


@few
@given(arrays("f4", (3, 4), elements=st.floats(-8, 8, width=16), fill=st.nothing()))
def test_tensor_ops_give_what_iree_gives(compiled, x):
    for name in TENSOR_OPS:
        [ours] = interpreted(MODULE, x, function=name)["outputs"]
        theirs = compiled[name](x).to_host()
        np.testing.assert_allclose(ours, theirs, rtol=1e-4, atol=1e-5, err_msg=name)


def test_stablehlo_ops_give_what_xla_gives(monkeypatch):
    """A sample of the audit's programs."""
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "benchmarks")
    import stablehlo_programs as programs
    from reference_audit_stablehlo import by_xla

    random = np.random.default_rng(0)
    drawn = [(op, *programs.drawn(op, seed)) for op in programs.DRAWS for seed in range(2)]
    drawn += [
        (op, text, tuple(programs.values(random, kind, edges=False) for kind in kinds))
        for op, how, text, kinds in programs.elementwise()
        if how in ("f32", "i32", "f32 to i32", "f32 LT total", "f32 e5m2")
    ]
    compared = set()
    for op, text, inputs in drawn:
        if op.startswith("shift"):  # a negative count is left open
            inputs = inputs[0], np.abs(inputs[1])
        if outputs := interpreted(text, *inputs).get("outputs"):
            compared.add(op)
            for ours, theirs in zip(outputs, by_xla(text.encode(), inputs), strict=True):
                ours, theirs = (each.astype(np.complex128) for each in (ours, theirs))
                np.testing.assert_allclose(ours, theirs, 1e-4, 1e-4, err_msg=text, strict=True)
    lacking, partly_open = {"batch_norm_grad", "batch_norm_training"}, {"cholesky"}
    assert {op for op, _, _ in drawn} - compared == lacking | partly_open
