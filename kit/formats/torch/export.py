"""Export a PyTorch module to ONNX or MLIR, and evaluate it as the reference."""

import contextlib
import copy
import io
import logging
import re
import warnings
from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch._decomp import get_decompositions
from torch.utils._pytree import tree_leaves, tree_map

from kit.core.errors import KitError
from kit.core.judging.compare import Reference
from kit.core.judging.rounding import measure_slack
from kit.core.values.arrays import Array, Arrays, as_array, is_numpy_native
from kit.formats.onnx import source as onnx_source

OPSET = 18  # the oldest that the exporter writes without converting; old compilers know it too


def export(
    module: Any, arguments: Sequence[Any], via: str, dynamic_shapes: Any
) -> tuple[bytes, Arrays, Reference]:
    """The source, inputs and reference of `module` in inference mode. It is left unchanged."""
    if not isinstance(module, torch.nn.Module):
        raise KitError(f"Expected a torch.nn.Module, got {type(module).__name__}. Wrap it in one.")
    module = copy.deepcopy(module).eval()
    example = tree_map(
        lambda v: _tensor(as_array(v)) if hasattr(v, "dtype") else v, tuple(arguments)
    )

    def evaluate(inputs: Arrays) -> Arrays:
        tensors = map(_tensor, inputs)
        filled = tree_map(lambda v: next(tensors) if torch.is_tensor(v) else v, example)
        with torch.no_grad():
            results = tree_leaves(module(*filled))
        return tuple(as_array(result) for result in results if result is not None)

    inputs = tuple(as_array(leaf) for leaf in tree_leaves(example) if torch.is_tensor(leaf))
    try:
        with _quiet():
            source = (_to_onnx if via == "onnx" else _to_mlir)(module, example, dynamic_shapes)
        outputs = evaluate(inputs)
    except Exception as error:
        other = "mlir" if via == "onnx" else "onnx"
        cause = str(error.__cause__ or error).strip()[:600]
        raise KitError(
            f"PyTorch could not run or export the module: {cause}\n"
            f"Check that it runs on these arguments, or try via={other!r}."
        ) from error
    return source, inputs, Reference(outputs, "PyTorch", measure_slack(evaluate, inputs, outputs))


def _tensor(array: Array) -> Any:
    if is_numpy_native(array.dtype):
        return torch.from_numpy(array.copy())
    return torch.from_numpy(array.astype("float32")).to(getattr(torch, array.dtype.name))


def _to_onnx(module: Any, example: tuple[Any, ...], dynamic_shapes: Any) -> bytes:
    exported = torch.onnx.export(
        module, example, dynamic_shapes=dynamic_shapes, opset_version=OPSET, verbose=False
    )
    return onnx_source.serialise(exported.model_proto)


def _to_mlir(module: Any, example: tuple[Any, ...], dynamic_shapes: Any) -> bytes:
    from iree.compiler.extras.fx_importer import FxImporter

    exported = torch.export.export(module, example, dynamic_shapes=dynamic_shapes)
    # An empty table only removes in-place ops, and leaves decomposition to the compiler. Ops that
    # the compiler has no name for are then decomposed by PyTorch, until none is left.
    table: dict[Any, Any] = {}
    while True:
        importer = FxImporter()
        importer.import_frozen_program(exported.run_decompositions(dict(table)))
        text = str(importer.module)
        unknown = set(re.findall(r'torch\.operator "torch\.aten\.(\w+)', text))
        # Batch norm decomposes by way of an in-place op, which must go in the same step.
        unknown |= {"_native_batch_norm_legit"} if "batch_norm" in str(unknown) else set()
        more = get_decompositions([getattr(torch.ops.aten, name) for name in unknown])
        if more.keys() <= table.keys():
            return text.encode()
        table.update(more)


@contextlib.contextmanager
def _quiet() -> Iterator[None]:
    """The exporters warn of their own internals, with paths, on every call."""
    level = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"), contextlib.redirect_stderr(io.StringIO()):
            yield
    finally:
        logging.disable(level)
