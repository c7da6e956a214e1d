"""IREE, driven through each release's own native tools."""

from kit.compilers.iree.compiler import IreeCompiler
from kit.compilers.iree.flags import backend_in
from kit.compilers.iree.releases import RELEASES, requirements
from kit.compilers.protocol import Family

IREE = Family(
    name="iree",
    releases=RELEASES,
    backends=("llvm-cpu", "vmvx", "vulkan", "hip", "cuda"),
    formats=("onnx", "mlir"),
    requirements=requirements,
    open=IreeCompiler,
    backend_in=backend_in,
)
