"""Small, varied programs on which an emulated GPU must agree with onnxruntime."""

import re
from dataclasses import dataclass, field

import numpy as np

import kit

ELEMENT_TYPES = {"float": np.float32, "float16": np.float16, "int32": np.int32, "int64": np.int64}


@dataclass(frozen=True)
class Sample:
    """A graph in ONNX's text syntax, with a size for each of its dynamic dimensions."""

    signature: str
    body: str
    sizes: dict[str, int] = field(default_factory=dict)

    def program(self) -> kit.Program:
        header = '<ir_version: 9, opset_import: ["" : 17]>'
        text = f"{header} main {self.signature} {{ {self.body} }}"
        return kit.Program.from_onnx(text, inputs=self._inputs())

    def _inputs(self) -> list[np.ndarray]:
        random = np.random.default_rng(0)
        arrays = []
        for element, dims in re.findall(r"(\w+)\[([\w,]*)\]", self.signature.split("=>")[0]):
            shape = [self.sizes.get(dim) or int(dim) for dim in dims.split(",")]
            if element == "int64":  # used as indices: distinct along the last axis
                values = random.random([*shape[:-1], 8]).argsort()[..., : shape[-1]]
            elif element == "int32":
                values = random.integers(-50, 50, shape)
            else:  # eighths add exactly, so the order of a sum cannot excuse a mismatch
                values = random.integers(-16, 17, shape) / 8
            arrays.append(np.ascontiguousarray(values, ELEMENT_TYPES[element]))
        return arrays


def constant(name: str, *values: int) -> str:
    return f"{name} = Constant<value = int64[{len(values)}] {{{','.join(map(str, values))}}}>() "


def row_sum(rows: int | str, width: int | str, element: str = "float", **sizes: int) -> Sample:
    signature = f"({element}[{rows},{width}] x) => ({element}[{rows}] y)"
    return Sample(signature, constant("a", 1) + "y = ReduceSum<keepdims = 0>(x, a)", sizes)


def unary(shape: str, body: str, **sizes: int) -> Sample:
    return Sample(f"(float[{shape}] x) => (float[{shape}] y)", body, sizes)


def matmul(left: str, right: str, result: str, element: str = "float", **sizes: int) -> Sample:
    signature = f"({element}[{left}] a, {element}[{right}] b) => ({element}[{result}] y)"
    return Sample(signature, "y = MatMul(a, b)", sizes)


def layer_norm(rows: int | str, width: int, **sizes: int) -> Sample:
    shape = f"float[{rows},{width}]"
    signature = f"({shape} x, float[{width}] scale, float[{width}] bias) => ({shape} y)"
    return Sample(signature, "y = LayerNormalization(x, scale, bias)", sizes)


SAMPLES = {
    "add": Sample("(float[7,33] a, float[7,33] b) => (float[7,33] y)", "y = Add(a, b)"),
    "multiply-dynamic": Sample(
        "(float[N,5] a, float[N,5] b) => (float[N,5] y)", "y = Mul(a, b)", {"N": 37}
    ),
    "add-f16": Sample("(float16[9,40] a, float16[9,40] b) => (float16[9,40] y)", "y = Add(a, b)"),
    "integer-arithmetic": Sample(
        "(int32[130] a, int32[130] b) => (int32[130] y)", "p = Mul(a, b) y = Sub(p, a)"
    ),
    "tanh-sigmoid": unary("5,70", "t = Tanh(x) y = Sigmoid(t)"),
    "erf-dynamic": unary("N", "y = Erf(x)", N=301),
    "exp-log-sqrt": unary("200", "e = Exp(x) s = Sqrt(e) l = Log(s) y = Add(l, e)"),
    "sin-cos": unary("3,50", "s = Sin(x) c = Cos(x) y = Mul(s, c)"),
    "power-softplus": unary("90", "s = Softplus(x) y = Pow(s, x)"),
    "floor-relu": unary("11,13", "f = Floor(x) y = Relu(f)"),
    "where": Sample(
        "(float[6,21] a, float[6,21] b) => (float[6,21] y)", "c = Less(a, b) y = Where(c, a, b)"
    ),
    "broadcast-row": Sample("(float[12,65] a, float[65] b) => (float[12,65] y)", "y = Add(a, b)"),
    "broadcast-outer": Sample("(float[17,1] a, float[1,9] b) => (float[17,9] y)", "y = Mul(a, b)"),
    "broadcast-dynamic": Sample(
        "(float[N,16] a, float[16] b) => (float[N,16] y)", "y = Sub(a, b)", {"N": 11}
    ),
    **{f"sum-{width}": row_sum(5, width) for width in (2, 7, 32, 64, 100, 256, 1024, 4096)},
    **{f"sum-{width}-dynamic": row_sum("N", width, N=6) for width in (2, 64, 512)},
    "sum-all-dynamic": row_sum("N", "M", N=3, M=77),
    "sum-int": row_sum(4, 128, "int32"),
    "sum-columns": Sample(
        "(float[48,20] x) => (float[20] y)", constant("a", 0) + "y = ReduceSum<keepdims = 0>(x, a)"
    ),
    "max-192": Sample("(float[3,192] x) => (float[3] y)", "y=ReduceMax<axes=[1],keepdims=0>(x)"),
    "mean-128": Sample("(float[4,128] x) => (float[4] y)", "y=ReduceMean<axes=[1],keepdims=0>(x)"),
    "softmax-10": unary("4,10", "y = Softmax(x)"),
    "softmax-256": unary("3,256", "y = Softmax(x)"),
    "softmax-dynamic": unary("N,128", "y = Softmax(x)", N=5),
    "layer-norm": layer_norm(4, 256),
    "layer-norm-dynamic": layer_norm("N", 64, N=3),
    "argmax": Sample("(float[5,128] x) => (int64[5] y)", "y = ArgMax<axis=1, keepdims=0>(x)"),
    "argmax-dynamic": Sample(
        "(float[N,19] x) => (int64[N] y)", "y = ArgMax<axis=1, keepdims=0>(x)", {"N": 4}
    ),
    "gather": Sample("(float[8,24] x, int64[5] i) => (float[5,24] y)", "y = Gather(x, i)"),
    "gather-dynamic": Sample(
        "(float[8,6] x, int64[N,2] i) => (float[N,2,6] y)", "y = Gather(x, i)", {"N": 7}
    ),
    "scatter": Sample(
        "(float[6,8] x, int64[6,2] i, float[6,2] u) => (float[6,8] y)",
        "y = ScatterElements<axis = 1>(x, i, u)",
    ),
    "scatter-dynamic": Sample(
        "(float[N,8] x, int64[N,2] i, float[N,2] u) => (float[N,8] y)",
        "y = ScatterElements<axis = 1>(x, i, u)",
        {"N": 6},
    ),
    "transpose": Sample("(float[64,96] x) => (float[96,64] y)", "y = Transpose(x)"),
    "transpose-dynamic": Sample(
        "(float[N,3,5] x) => (float[5,N,3] y)", "y = Transpose<perm = [2,0,1]>(x)", {"N": 9}
    ),
    "pad": Sample("(float[5,6] x) => (float[8,9] y)", constant("p", 1, 2, 2, 1) + "y = Pad(x, p)"),
    "pad-dynamic": Sample(
        "(float[N,6] x) => (float[N,9] y)", constant("p", 0, 2, 0, 1) + "y = Pad(x, p)", {"N": 4}
    ),
    "concat": Sample("(float[3,5] a, float[3,9] b) => (float[3,14] y)", "y=Concat<axis=1>(a, b)"),
    "matmul-odd": matmul("5,7", "7,3", "5,3"),
    "matmul-64": matmul("64,32", "32,64", "64,64"),
    "matmul-f16": matmul("32,16", "16,32", "32,32", "float16"),
    "matmul-f16-large": matmul("128,128", "128,128", "128,128", "float16"),
    "matmul-i8": Sample(
        "(int32[64,64] a, int32[64,64] b) => (int32[64,64] y)",
        "p = Cast<to = 3>(a) q = Cast<to = 3>(b) y = MatMulInteger(p, q)",
    ),
    "matmul-dynamic": matmul("N,12", "12,10", "N,10", N=9),
    "matmul-batch": matmul("3,6,10", "3,10,4", "3,6,4"),
    "matrix-vector": matmul("1,256", "256,8", "1,8"),
    "convolution": Sample(
        "(float[1,3,9,9] x, float[4,3,3,3] w) => (float[1,4,7,7] y)", "y = Conv(x, w)"
    ),
    "convolution-dynamic": Sample(
        "(float[N,2,8,8] x, float[3,2,3,3] w) => (float[N,3,8,8] y)",
        "y = Conv<pads = [1,1,1,1]>(x, w)",
        {"N": 2},
    ),
    "cumulative-sum": unary("4,33", "a = Constant<value = int64 {1}>() y = CumSum(x, a)"),
    "attention": Sample(
        "(float[2,8,24] q, float[2,24,8] k, float[2,8,24] v) => (float[2,8,24] y)",
        "s = MatMul(q, k) p = Softmax(s) y = MatMul(p, v)",
    ),
    "max-pool": Sample(
        "(float[1,2,8,8] x) => (float[1,2,4,4] y)",
        "y = MaxPool<kernel_shape = [2,2], strides = [2,2]>(x)",
    ),
}
