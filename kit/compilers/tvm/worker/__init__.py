"""Compile and run programs in a TVM build's own Python, where the kit is not installed."""

import contextlib
import inspect
import os
import sys

os.environ["TVM_FFI_DISABLE_TORCH_C_DLPACK"] = "1"  # it would compile an extension on import

from .dataflow import describe_dataflow
from .inspecting import name_module, print_input, run_test
from .interpreter import evaluate
from .measuring import compile_time, describe_kernels, pass_times, size
from .modules import describe_dialect
from .operations import (
    bare_kernels,
    build,
    describe_functions,
    describe_kernel_call,
    find_passes,
    round_trip,
    trace,
    transform,
)
from .resuming import replay

__all__ = [
    "bare_kernels",
    "build",
    "compile_time",
    "describe_dataflow",
    "describe_dialect",
    "describe_functions",
    "describe_kernel_call",
    "describe_kernels",
    "evaluate",
    "find_passes",
    "name_module",
    "pass_times",
    "print_input",
    "replay",
    "round_trip",
    "run_test",
    "size",
    "trace",
    "transform",
]

with contextlib.suppress(Exception):  # reported if ONNX is ever needed
    import tvm.relax.frontend.onnx
# Last on the path, so that the build's own packages win. PyTorch is too large to install twice.
if borrowed := os.environ.get("KIT_TORCH_FOLDER"):
    sys.path.append(borrowed)
    with contextlib.suppress(Exception):  # reported when the program imports it
        import torch.export  # noqa: F401
        import tvm.relax.frontend.torch  # noqa: F401
inspect.stack()  # fills a cache that would cost every use of TVMScript a quarter of a second
