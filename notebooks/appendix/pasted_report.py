"""The texts that the lesson on pasted reports starts from."""

TAIL_SUMS = """\
  %zero = stablehlo.constant dense<0> : tensor<i32>
  %sums = "stablehlo.reduce_window"(%x, %zero) ({
  ^bb0(%a: tensor<i32>, %b: tensor<i32>):
    %sum = stablehlo.add %a, %b : tensor<i32>
    stablehlo.return %sum : tensor<i32>
  }) {padding = dense<[[0, 3]]> : tensor<1x2xi64>,
      window_dimensions = array<i64: 4>,
      window_strides = array<i64: 1>,
      base_dilations = array<i64: 1>,
      window_dilations = array<i64: 1>}
    : (tensor<4xi32>, tensor<i32>) -> tensor<4xi32>"""

ISSUE = f"""\
### What happened?

`jax.lax.cumsum(x, reverse=True)` gives wrong numbers.

```mlir
func.func @tail_sums(%x: tensor<4xi32>) -> tensor<4xi32> {{
{TAIL_SUMS}
  return %sums : tensor<4xi32>
}}
```

### Steps to reproduce your issue

```sh
$ iree-compile --iree-hal-target-backends=llvm-cpu \\
    --mlir-print-ir-after-all sums.mlir -o sums.vmfb
$ iree-run-module --module=sums.vmfb --function=tail_sums \\
    --input="4xi32=1 2 3 4" --expected_output="4xi32=10 9 7 4"
```
"""

SELF_CHECKING_TEST = f"""\
func.func @tail_sums() {{
  %x = util.unfoldable_constant dense<[1, 2, 3, 4]> : tensor<4xi32>
{TAIL_SUMS}
  check.expect_eq_const(%sums, dense<[10, 9, 7, 4]> : tensor<4xi32>)
    : tensor<4xi32>
  return
}}
"""

# The report's function, called twice from a loop, in the form that JAX gives to `fori_loop`.
IN_A_LOOP = """
func.func public @main(%x: tensor<4xi32>) -> tensor<4xi32> {
  %zero = stablehlo.constant dense<0> : tensor<i32>
  %result:2 = stablehlo.while(%i = %zero, %value = %x) : tensor<i32>, tensor<4xi32>
  cond {
    %two = stablehlo.constant dense<2> : tensor<i32>
    %more = stablehlo.compare LT, %i, %two : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %more : tensor<i1>
  } do {
    %sums = func.call @tail_sums(%value) : (tensor<4xi32>) -> tensor<4xi32>
    %less = stablehlo.subtract %sums, %x : tensor<4xi32>
    %one = stablehlo.constant dense<1> : tensor<i32>
    %next = stablehlo.add %i, %one : tensor<i32>
    stablehlo.return %next, %less : tensor<i32>, tensor<4xi32>
  }
  return %result#1 : tensor<4xi32>
}
"""

# A report whose command allows less than rounding does.
TIGHT_ISSUE = """\
`exp` is inexact.

```mlir
func.func @main(%x: tensor<2xf32>) -> tensor<2xf32> {
  %y = math.exp %x : tensor<2xf32>
  return %y : tensor<2xf32>
}
```

```sh
iree-compile --iree-hal-target-backends=llvm-cpu exp.mlir -o exp.vmfb
iree-run-module --module=exp.vmfb --input="2xf32=0 1" \\
    --expected_output="2xf32=1 2.718283" \\
    --expected_f32_threshold=1e-7 --expected_rtol=0
```
"""

PYTHON_ISSUE = """\
This kernel returns only zeros.

```python
@T.prim_func(s_tir=True)
def main(x: T.Buffer((4,), "int32"), y: T.Buffer((4,), "int32")):
    for i in range(4):
        y[i] = T.if_then_else((i * 20 + 15) % 16 < 12, x[i], 0)
```
"""

SCRIPT_ISSUE = """\
`Min` turns my missing readings into the limit. onnxruntime 1.18.1, CPU.

```
!pip install onnx onnxruntime
import numpy as np, onnx.parser, onnxruntime

model = onnx.parser.parse_model('''<ir_version: 8, opset_import: ["" : 17]>
cap (float[3,1] x) => (float[3,1] y) <float[1] limit = {2.5}> { y = Min(x, limit) }''')
```

and then

```
>>> session = onnxruntime.InferenceSession(model.SerializeToString())
>>> session.run(None, {"x": np.float32([[1], [np.nan], [4]])})
[array([[1. ], [2.5], [2.5]], dtype=float32)]
```
"""
