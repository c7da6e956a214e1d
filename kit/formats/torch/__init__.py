"""PyTorch modules, which are exported to one of the other formats."""

from collections.abc import Mapping, Sequence
from typing import Any

from kit.core.program import Program


def from_torch(
    cls: type[Program],
    module: Any,
    arguments: Sequence[Any] | Mapping[str, Any] = (),
    kwargs: Mapping[str, Any] | None = None,
    *,
    via: str = "onnx",
    dynamic_shapes: Any = None,
) -> Program:
    """Export a module or an ExportedProgram to the format `via`: onnx, mlir or relax.

    PyTorch's result is the reference. Keyword inputs go in `kwargs`, or alone as `arguments`.
    """
    from kit.formats.torch.export import export  # torch is slow to import

    return export(cls, module, arguments, kwargs, via, dynamic_shapes)
