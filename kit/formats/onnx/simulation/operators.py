"""How each ONNX operator's result can be inexact.

An operator that is not in this table is replaced by its definition in terms of others, if
ONNX has one. Otherwise it is taken for a library function.
"""

import math
from collections.abc import Sequence
from typing import Any

import onnx

from kit.core.judging.op_classes import OpClass, OpTable

classes_of = OpTable(
    {
        OpClass.EXACT: """
            Abs Ceil CenterCropPad Clip Compress Concat ConcatFromSequence Constant
            ConstantOfShape DepthToSpace Dropout Expand EyeLike Flatten Floor Gather
            GatherElements GatherND GlobalMaxPool Hardmax Identity Max MaxPool MaxRoiPool
            MaxUnpool Min Neg OneHot Optional OptionalGetElement Pad ReduceMax ReduceMin Relu
            Reshape ReverseSequence Round Scatter SequenceAt SequenceConstruct SequenceEmpty
            SequenceErase SequenceInsert Sign Slice SpaceToDepth Split SplitToSequence Squeeze
            TensorScatter ThresholdedRelu Tile TopK Transpose Trilu Unique Unsqueeze Where
            ArrayFeatureExtractor Binarizer Imputer LabelEncoder TreeEnsemble
            TreeEnsembleClassifier TreeEnsembleRegressor""",
        OpClass.ROUNDED_ONCE: """
            Add Cast CastLike DequantizeLinear Div LeakyRelu Mul PRelu Reciprocal Shrink Sqrt
            Sub""",
        OpClass.ABSOLUTE_ERROR: """
            Acos Acosh Asin Asinh Atan Atanh BlackmanWindow Celu Cos Elu Erf GRU HammingWindow
            HannWindow LSTM Log LogSoftmax RNN Selu Sigmoid Sin Sinh Softplus Tan Tanh""",
        OpClass.JUMP: "Mod NonMaxSuppression QLinearConv QLinearMatMul QuantizeLinear",
        OpClass.SUM: """
            CumSum Gemm GlobalAveragePool MatMul ReduceL1 ReduceL2 ReduceMean ReduceSum
            ReduceSumSquare""",
        OpClass.SUM | OpClass.FUNCTION: """
            AveragePool Col2Im Conv ConvTranspose DFT DeformConv Det Einsum GlobalLpPool
            InstanceNormalization LRN LpNormalization LpPool Mean Range ReduceProd STFT
            ScatterElements ScatterND Sum""",
        OpClass.MIXING: "DFT DeformConv GridSample Resize RoiAlign STFT Upsample",
        OpClass.QUANTISING: "DynamicQuantizeLinear QLinearConv QLinearMatMul QuantizeLinear",
    }
).classes_of
# Each of their inputs is a term, where for the rest only the first is data and not a setting.
ALL_INPUTS_ARE_DATA = {"Einsum", "Mean", "Sum"}
# They use their input as it is: to set a shape, or in a formula that is careful near its poles.
NO_INPUT_IS_DATA = {"Acos", "Acosh", "Asin", "Atanh", "Log", "Log1p", "MelWeightMatrix", "Range"}


def is_classified(operator: str) -> bool:
    return bool(classes_of(operator) & ~OpClass.QUANTISING)


def attributes_of(node: onnx.NodeProto) -> dict[str, Any]:
    return {each.name: onnx.helper.get_attribute_value(each) for each in node.attribute}


def is_exact(node: onnx.NodeProto) -> bool:
    if node.op_type in ("Resize", "Upsample", "GridSample"):
        default = b"linear" if node.op_type == "GridSample" else b"nearest"
        return bool(attributes_of(node).get("mode", default) == b"nearest")
    if node.op_type in ("ScatterElements", "ScatterND"):
        return attributes_of(node).get("reduction") not in (b"add", b"mul")
    return OpClass.EXACT in classes_of(node.op_type)


def count_terms(node: onnx.NodeProto, shapes: Sequence[tuple[int, ...]], produced: int) -> int:
    """How many values are summed for each of the `produced` results, given the inputs' shapes."""
    first, sizes = shapes[0], [math.prod(shape) for shape in shapes]
    match node.op_type:
        case "MatMul" | "FusedMatMul" | "Det" | "Softmax" | "LogSoftmax":
            return first[-1]
        case "Gemm":
            return first[0] if attributes_of(node).get("transA") else first[1]
        case "Conv" | "DeformConv" | "ConvTranspose":
            return math.prod(shapes[1][1:])
        case "AveragePool" | "LpPool":
            return math.prod(attributes_of(node)["kernel_shape"])
        case "InstanceNormalization":
            return math.prod(first[2:])
        case "BatchNormalization" if attributes_of(node).get("training_mode"):
            return sizes[0] // first[1]
        case "Sum" | "Mean":
            return len(shapes)
        case "ScatterElements" | "ScatterND":
            return sizes[2] // max(1, produced) + 2
        case "Range":
            return produced
        case "CumSum" | "DFT" | "STFT" | "Einsum" | "LpNormalization" | "GRU" | "LSTM" | "RNN":
            longest_axis = max((size for shape in shapes for size in shape), default=1)
            return max(longest_axis, sizes[0] // max(1, produced))
    if node.domain not in ("", "ai.onnx"):  # such as onnxruntime's fused attention
        return max(first, default=1)
    if node.op_type.startswith(("Reduce", "Global")):
        return sizes[0] // max(1, produced)
    return 1
