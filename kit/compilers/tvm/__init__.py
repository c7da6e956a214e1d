"""Apache TVM, driven through each build's own Python package."""

from kit.compilers.protocol import Family
from kit.compilers.tvm.compiler import TvmCompiler
from kit.compilers.tvm.diagnostics import declines
from kit.compilers.tvm.releases import RELEASES, THIRD_PARTY, requirements

TVM = Family(
    name="tvm",
    releases=RELEASES,
    backends=("llvm-cpu",),
    formats=("onnx", "relax"),
    package="apache-tvm",
    report_headings=(
        ("expected", "Expected behavior"),
        ("actual", "Actual behavior"),
        ("version", "Environment"),
        ("steps", "Steps to reproduce"),
        ("context", "Triage"),
    ),
    requirements=requirements,
    open=TvmCompiler,
    declines=declines,
    third_party=THIRD_PARTY,
)
