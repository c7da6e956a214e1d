"""Other results that an implementation may give where ONNX leaves them open.

The model is evaluated once for each choice, and the outputs that change are those left open.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import ml_dtypes
import numpy as np
import onnx

from kit.core.values.arrays import Array, is_inexact
from kit.formats.onnx.simulation.operators import attributes_of
from kit.formats.onnx.simulation.undefined import Freedom, Undefined

CHOICES = 8
# These look for one value of an input, which a few choices would miss. By op: which inputs.
_SEEKS_A_VALUE = {"Equal": (0, 1), "OneHot": (0,), "ScatterElements": (1,), "ScatterND": (1,)}


@dataclass
class Chooser:
    """Makes one evaluation's choices. Number 0 keeps what the kernels give."""

    number: int = 0
    usual: "Chooser | None" = None  # that of the evaluation with number 0
    met: dict[str, Undefined] = field(default_factory=dict)  # by a description of each
    _is_sample: bool = False  # whether there were more choices than are tried
    _sought: list[tuple[onnx.NodeProto, list[Array]]] = field(default_factory=list)

    def choose(
        self,
        node: onnx.NodeProto,
        inputs: Sequence[Any],
        outputs: list[Any],
        found: Sequence[Undefined],
    ) -> list[Any]:
        """Return the node's outputs as this choice has them. One that it lacks is None."""
        for undefined in found:
            name = next(filter(None, node.output))
            self.met.setdefault(f"{node.op_type} ({name}) {undefined.what}", undefined)
        if (missed := self._missed(node, inputs)) is not None:
            found = [*found, Undefined("", [missed])]
        for undefined in found if self.number else ():
            for index, where in enumerate(undefined.results[: len(outputs)]):
                if outputs[index] is not None and np.any(where):
                    outputs[index] = self._other(outputs[index], where, undefined)
        return outputs

    def _other(self, usual: Array, where: Any, undefined: Undefined) -> Array:
        match undefined.freedom:
            case Freedom.SIGN_OF_ZERO:
                return np.where(usual == 0, (-0.0, 0.0)[self.number % 2], usual).astype(usual.dtype)
            case Freedom.ORDER:
                self._is_sample |= usual.shape[undefined.axis] > CHOICES
                turned = np.roll(usual, self.number, undefined.axis)
                return np.flip(turned, undefined.axis) if self.number == CHOICES else turned
            case Freedom.SHAPE:
                return np.resize(usual, (len(usual) + 1, *usual.shape[1:]))
        self._is_sample = True
        return np.where(where, self._arbitrary(usual, undefined.positions), usual)

    def _arbitrary(self, usual: Array, positions: int | None) -> Array:
        """The ends of the type, small numbers, and then scattered ones."""
        if usual.dtype == np.bool_:
            return np.asarray(~usual)
        if positions and usual.dtype.kind == "i":
            plain: list[Any] = [0, positions - 1]
        elif is_inexact(usual.dtype):
            plain, positions = [-np.inf, np.inf, np.nan, 0, 1, -1], None
        else:
            limits = ml_dtypes.iinfo(usual.dtype)
            plain = [limits.min, limits.max, 0, 1, 2]
        if self.number <= len(plain):
            return np.array(plain[self.number - 1]).astype(usual.dtype)
        scattered = np.random.default_rng(self.number).integers(0, positions or 100, usual.shape)
        return np.asarray(scattered).astype(usual.dtype)

    def _missed(self, node: onnx.NodeProto, inputs: Sequence[Any]) -> Any:
        """The results that a choice which was not tried could change; None if there are none."""
        if node.op_type not in _SEEKS_A_VALUE:
            return None
        sought, turn = [inputs[n] for n in _SEEKS_A_VALUE[node.op_type]], len(self._sought)
        self._sought.append((node, sought))
        earlier = self.usual._sought[turn : turn + 1] if self.usual else []  # noqa: SLF001
        if not self._is_sample or not earlier or earlier[0][0] is not node:
            return None
        changed: Any = False
        for now, usual in zip(sought, earlier[0][1], strict=True):
            changed = changed | ((now != usual) & ((now == now) | (usual == usual)))
        if node.op_type == "OneHot":
            return np.expand_dims(changed, attributes_of(node).get("axis", -1))
        return changed if node.op_type == "Equal" else np.any(changed)
