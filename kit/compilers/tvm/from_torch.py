"""Export a PyTorch module as a Relax program, which each release imports with its own front end."""

import base64
import io
import textwrap
from typing import Any

import torch

_SCRIPT = """\
import base64, io
import torch
from tvm.relax.frontend.torch import from_exported_program

{graph}
EXPORTED = "0x{exported}"
mod = from_exported_program(torch.export.load(io.BytesIO(base64.b16decode(EXPORTED[2:]))))
"""


def export(module: Any, example: tuple[Any, ...], dynamic_shapes: Any) -> bytes:
    exported = torch.export.export(module, example, dynamic_shapes=dynamic_shapes)
    for node in exported.graph.nodes:
        node.meta.pop("stack_trace", None)  # it has the author's paths
    saved = io.BytesIO()
    torch.export.save(exported, saved)
    graph = textwrap.indent(str(exported.graph), "# ")
    # In hexadecimal, as MLIR has its weights, so that it is left out wherever they are.
    return _SCRIPT.format(
        graph=graph, exported=base64.b16encode(saved.getvalue()).decode()
    ).encode()
