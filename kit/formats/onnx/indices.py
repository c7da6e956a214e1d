"""Which values an ONNX model's inputs may take."""

from collections import defaultdict
from collections.abc import Sequence

import onnx

from kit.core.values.arrays import DType, is_inexact

# Ops whose first input comes out with the same values.
_PASS_THROUGH = {"Cast", "Expand", "Flatten", "Identity", "Reshape", "Slice", "Squeeze", "Tile"}
_PASS_THROUGH |= {"Transpose", "Unsqueeze", "Gather", "Split"}
_ALONG_AXIS = {"Gather", "GatherElements", "Scatter", "ScatterElements"}
_ANY_AXIS = {"GatherND", "ScatterND"}
# By op, the operands that are a shape, a count, an axis or a scale.
_SETTINGS = {
    **dict.fromkeys(("Range", "ConstantOfShape", "HannWindow", "HammingWindow"), slice(0, None)),
    **dict.fromkeys(("BlackmanWindow", "MelWeightMatrix"), slice(0, None)),
    **dict.fromkeys(("Reshape", "Expand", "Tile", "Slice", "Split", "Squeeze"), slice(1, None)),
    **dict.fromkeys(("Unsqueeze", "TopK", "Resize", "Upsample", "CumSum", "DFT"), slice(1, None)),
    **dict.fromkeys(("Col2Im", "CenterCropPad", "AffineGrid", "ReverseSequence"), slice(1, None)),
    **dict.fromkeys(("QuantizeLinear", "DequantizeLinear", "Dropout", "Clip"), slice(1, None)),
    **dict.fromkeys(("SplitToSequence", "SequenceAt", "MaxUnpool", "RoiAlign"), slice(1, None)),
    **dict.fromkeys(("QLinearConv", "QLinearMatMul", "STFT", "MaxRoiPool"), slice(1, None)),
    **dict.fromkeys(("Pad", "OneHot"), slice(1, None, 2)),
    **dict.fromkeys(("LSTM", "GRU", "RNN", "BatchNormalization"), slice(4, 5)),
    **dict.fromkeys(("SoftmaxCrossEntropyLoss", "NegativeLogLikelihoodLoss"), slice(1, 2)),
    "NonMaxSuppression": slice(2, None),
    "Loop": slice(0, 2),
}


def valid_ranges(graph: onnx.GraphProto, inputs: dict[str, DType]) -> dict[str, tuple[int, int]]:
    """Half-open ranges for the inputs that are masks, or that index something."""
    shapes = {tensor.name: list(tensor.dims) for tensor in graph.initializer}
    for value in (*graph.input, *graph.value_info):
        shapes[value.name] = [size.dim_value for size in value.type.tensor_type.shape.dim]
    origins = {name: name for name, dtype in inputs.items() if not is_inexact(dtype)}
    bounds = defaultdict(list)
    for node in graph.node:
        if node.op_type == "Constant" and node.attribute[0].HasField("t"):
            shapes[node.output[0]] = list(node.attribute[0].t.dims)
        if node.op_type in _ALONG_AXIS | _ANY_AXIS and node.input[1] in origins:
            axis = next((a.i for a in node.attribute if a.name == "axis"), 0)
            shape = shapes.get(node.input[0]) or [0]
            in_range = node.op_type in _ALONG_AXIS and -len(shape) <= axis < len(shape)
            # Where the size is dynamic or unknown, only index 0 is sure to exist.
            bounds[origins[node.input[1]]].append(max(1, shape[axis] if in_range else min(shape)))
        if node.op_type in _PASS_THROUGH and node.input[0] in origins:
            origins.update(dict.fromkeys(node.output, origins[node.input[0]]))
    ranges = {name: (0, min(sizes)) for name, sizes in bounds.items()}
    # All ones, since a row that is wholly masked out divides by zero.
    return {name: (1, 2) for name in inputs if "mask" in name.lower() and name in origins} | ranges


def settings_among(graph: onnx.GraphProto, inputs: Sequence[str]) -> set[str]:
    """Return the inputs whose values go into a shape, a count or another setting of an op."""
    settings: set[str] = set()
    for node in reversed(graph.node):
        if node.op_type.startswith("Reduce"):
            settings.update(node.input[1:])
        settings.update(node.input[_SETTINGS.get(node.op_type, slice(0))])
        if node.op_type not in ("Shape", "Size") and not settings.isdisjoint(node.output):
            settings.update(node.input)
        settings.discard("")
    return settings.intersection(inputs)
