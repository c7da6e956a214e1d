"""A worker's script, which runs in a TVM build's own Python. It cannot import the kit."""

import contextlib
import inspect
import os

os.environ["TVM_FFI_DISABLE_TORCH_C_DLPACK"] = "1"  # it would compile an extension on import

from .dataflow import describe_dataflow
from .operations import build, describe_functions, find_passes, round_trip, trace, transform

__all__ = [
    "build",
    "describe_dataflow",
    "describe_functions",
    "find_passes",
    "round_trip",
    "trace",
    "transform",
]

with contextlib.suppress(Exception):  # reported if ONNX is ever needed
    import tvm.relax.frontend.onnx  # noqa: F401
inspect.stack()  # fills a cache that would cost every use of TVMScript a quarter of a second
