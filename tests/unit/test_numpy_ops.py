"""The corrections to onnx.reference, which alone judges ONNX Runtime. Values are worked by hand."""

import numpy as np
import onnx
import pytest
from support import onnx_text

from kit.formats.onnx.numpy_ops import evaluator

ROW = [[[1, 2, 3, 4]]]


@pytest.mark.parametrize(
    ("node", "opset", "x", "expected"),
    [
        # What ceil_mode adds at the end is no padding, and never counts.
        (
            "AveragePool<kernel_shape=[3], strides=[2], ceil_mode=1, count_include_pad=1>",
            17,
            ROW,
            [2, 3.5],
        ),
        ("AveragePool<kernel_shape=[3], strides=[3], ceil_mode=1>", 19, ROW, [2, 4]),
        (
            "AveragePool<kernel_shape=[2], pads=[0,1], count_include_pad=1>",
            19,
            ROW,
            [1.5, 2.5, 3.5, 2],
        ),
        (
            'AveragePool<kernel_shape=[2], dilations=[2], auto_pad="SAME_LOWER">',
            19,
            ROW,
            [2, 2, 3, 3],
        ),
        ("LpPool<kernel_shape=[3], strides=[3], ceil_mode=1, p=1>", 18, [[[1, -2, 3, -4]]], [6, 4]),
        ("MaxPool<kernel_shape=[2], pads=[1,0]>", 17, [[[-1, -2, -3, -4]]], [-1, -1, -2, -3]),
        ("Softmax", 11, [[[0, 0], [0, 0]]], [0.25] * 4),
        ("Hardmax", 11, [[[0, 1], [3, 2]]], [0, 0, 1, 0]),
        ("com.microsoft.QuickGelu<alpha=0.0>", 17, ROW, [0.5, 1, 1.5, 2]),
    ],
)
def test_an_op_gives_what_its_definition_says(node, opset, x, expected):
    text = onnx_text(f"m (float[?,?,?] x) => (float[?,?,?] y) {{ y = {node}(x) }}", opset)
    model = onnx.parser.parse_model(text)
    model.opset_import.add(domain="com.microsoft", version=1)
    [y] = evaluator(model).run(None, {"x": np.array(x, np.float32)})
    assert y.dtype == np.float32 and y.ravel().tolist() == pytest.approx(expected)
