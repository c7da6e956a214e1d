"""Export a PyTorch module to ONNX."""

from typing import Any

import torch

from kit.formats.onnx.source import serialise

OPSET = 18  # the oldest that the exporter writes without converting; old compilers know it too


def export(module: Any, example: tuple[Any, ...], dynamic_shapes: Any) -> bytes:
    exported = torch.onnx.export(
        module, example, dynamic_shapes=dynamic_shapes, opset_version=OPSET, verbose=False
    )
    return serialise(exported.model_proto)
