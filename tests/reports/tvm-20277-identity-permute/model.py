import tvm
from tvm import relax
from tvm.script import ir as I, relax as R

@I.ir_module
class Module:
    @R.function
    def main(a: R.Tensor((1, 2), "int32"), b: R.Tensor((2, 2), "int32"), c: R.Tensor((2, 2), "int32")):
        with R.dataflow():
            product = R.matmul(b, c)
            same = R.permute_dims(product, axes=[0, 1])
            y = R.matmul(a, same)
            R.output(y)
        return y

mod = relax.transform.AdjustMatmulOrder()(Module)
mod = relax.get_pipeline("zero")(mod)
