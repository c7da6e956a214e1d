"""IREE, driven through each release's own native tools."""

from kit.compilers.iree.compiler import IreeCompiler
from kit.compilers.iree.diagnostics import declines
from kit.compilers.iree.flags import backend_in
from kit.compilers.iree.releases import RELEASES, requirements
from kit.compilers.protocol import Family

IREE = Family(
    name="iree",
    releases=RELEASES,
    backends=("llvm-cpu", "vmvx", "vulkan", "hip", "cuda"),
    formats=("onnx", "mlir"),
    package="iree-base-compiler",
    report_headings=(
        ("actual", "What happened?"),
        ("steps", "Steps to reproduce your issue"),
        ("component", "What component(s) does this issue relate to?"),
        ("version", "Version information"),
        ("context", "Additional context"),
    ),
    requirements=requirements,
    open=IreeCompiler,
    declines=declines,
    backend_in=backend_in,
)
