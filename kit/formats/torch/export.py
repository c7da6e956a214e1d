"""Export a PyTorch module, and evaluate it as the reference.

Each format that a module can be exported to has an entry point in the group `kit.torch_exporters`:
a function of the module, its example arguments and its dynamic shapes, which returns the source.
"""

import contextlib
import copy
import io
import logging
import warnings
from collections.abc import Iterator, Sequence
from typing import Any, TypeVar

import torch
from torch.utils._pytree import tree_leaves, tree_map

from kit.core import plugins
from kit.core.errors import KitError
from kit.core.format import format_named
from kit.core.judging.perturbation import disturb
from kit.core.judging.rounding import POSSIBLE_DEVIATIONS, Scatter, relative_deviation
from kit.core.program import Program, Provenance
from kit.core.values.arrays import Array, Arrays, as_array, is_inexact, is_numpy_native

EXPORTERS = "kit.torch_exporters"
ROUNDING_TRIALS = 8
CAUSE_CHARACTERS = 600
P = TypeVar("P", bound=Program)


def export(
    program_type: type[P], module: Any, arguments: Sequence[Any], via: str, dynamic_shapes: Any
) -> P:
    """A program for `module` in inference mode. The module is left unchanged."""
    routes = plugins.names_in(EXPORTERS)
    if via not in routes:
        raise KitError(f"via must be {' or '.join(map(repr, routes))}, not {via!r}.")
    if not isinstance(module, torch.nn.Module):
        raise KitError(f"Expected a torch.nn.Module, got {type(module).__name__}. Wrap it in one.")
    call = _Call(copy.deepcopy(module).eval(), arguments)
    try:
        with _quiet():
            source = plugins.load_one(EXPORTERS, via)(call.module, call.example, dynamic_shapes)
        outputs = call.run(call.inputs)
    except Exception as error:
        others = " or ".join(f"via={route!r}" for route in routes if route != via)
        cause = str(error.__cause__ or error).strip()[:CAUSE_CHARACTERS]
        raise KitError(
            f"PyTorch could not run or export the module: {cause}\n"
            f"Check that it runs on these arguments, or try {others}."
        ) from error
    # A format with an evaluator of its own measures rounding better than can be done from outside.
    error_in_torch = call.rounding_error(outputs) if format_named(via).is_opaque else None
    provenance = Provenance("PyTorch", rounding_error=error_in_torch)
    return program_type(via, source, call.inputs, outputs, provenance=provenance)


class _Call:
    """A module with its arguments, as a function from arrays to arrays."""

    def __init__(self, module: Any, arguments: Any) -> None:
        listed = tuple(arguments) if isinstance(arguments, list | tuple) else (arguments,)
        self.module = module
        self.example = tree_map(
            lambda v: _tensor(as_array(v)) if hasattr(v, "dtype") else v, listed
        )
        leaves = tree_leaves(self.example)
        self.inputs = tuple(as_array(leaf) for leaf in leaves if torch.is_tensor(leaf))

    def run(self, inputs: Arrays, weights: dict[str, Any] | None = None) -> Arrays:
        tensors = map(_tensor, inputs)
        filled = tree_map(lambda v: next(tensors) if torch.is_tensor(v) else v, self.example)
        with torch.no_grad():
            if weights:
                result = torch.func.functional_call(self.module, weights, filled)
            else:
                result = self.module(*filled)
        return tuple(as_array(leaf) for leaf in tree_leaves(result) if leaf is not None)

    def rounding_error(self, outputs: Arrays) -> Arrays:
        """Per output value, how far it moves with the last bit of the inputs.

        If no input is a float, as in a language model, the weights are disturbed instead.
        """
        has_float_input = any(is_inexact(array.dtype) for array in self.inputs)
        weights = {} if has_float_input else dict(self.module.named_parameters())
        scatters = [Scatter(output) for output in outputs]
        for seed in range(ROUNDING_TRIALS):
            inputs = tuple(_in_the_last_bit(array, seed + n) for n, array in enumerate(self.inputs))
            moved = {k: _tensor(_in_the_last_bit(as_array(v), seed)) for k, v in weights.items()}
            with contextlib.suppress(Exception):  # a model may refuse any other inputs
                for scatter, output in zip(scatters, self.run(inputs, moved), strict=True):
                    scatter.add_random(output)
        return tuple(scatter.rounding(POSSIBLE_DEVIATIONS).error for scatter in scatters)


def _in_the_last_bit(array: Array, seed: int) -> Array:
    if not is_inexact(array.dtype):
        return array
    deviation = relative_deviation(array.dtype, terms=4)
    return disturb((array,), [0], deviation, seed, keep_ties=True)[0]


def _tensor(array: Array) -> Any:
    if is_numpy_native(array.dtype):
        return torch.from_numpy(array.copy())
    return torch.from_numpy(array.astype("float32")).to(getattr(torch, array.dtype.name))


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
