"""ONNX Runtime on the CPU, driven through each build's own Python package."""

from kit.compilers.protocol import Build, Compiler
from kit.core.errors import Untested
from kit.core.toolchain import Toolchain


class OnnxRuntime(Compiler):
    name = package = "onnxruntime"
    releases = ("1.32.0",)
    formats = ("onnx",)

    def open(self, toolchain: Toolchain) -> Build:
        raise Untested(f"{toolchain} cannot be driven yet")
