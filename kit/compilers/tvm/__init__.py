"""Apache TVM, driven through each build's own Python package."""

from kit.compilers.protocol import Family
from kit.compilers.tvm.compiler import TvmCompiler
from kit.compilers.tvm.releases import RELEASES, THIRD_PARTY, requirements

TVM = Family(
    name="tvm",
    releases=RELEASES,
    backends=("llvm-cpu",),
    formats=("onnx", "relax"),
    requirements=requirements,
    open=TvmCompiler,
    third_party=THIRD_PARTY,
)
