"""The layers that serve every format and compiler name none of them."""

import re

import pytest

from kit.compilers.registry import compilers
from kit.core.format import formats
from kit.core.locations import PACKAGE

GENERAL_LAYERS = ("core", "ir", "analysis")
THEIR_RELATIVES = "torch pytorch jax jaxlib stablehlo tvmscript onnxtxt llvm vmvx irpa tiling"


def names_in(text):
    names = {*formats(), *compilers(), *THEIR_RELATIVES.split()}
    words = re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", text)
    return names & {word.lower() for word in words}


@pytest.mark.parametrize("layer", GENERAL_LAYERS)
def test_a_general_layer_names_no_format_or_compiler(layer):
    files = sorted((PACKAGE / layer).rglob("*.py"))
    found = {str(file.relative_to(PACKAGE)): names_in(file.read_text()) for file in files}
    assert len(found) > 1
    assert {file: names for file, names in found.items() if names} == {}


def test_a_name_is_found_however_it_is_spelled():
    text = 'class OnnxGraph: from_mlir = "IREE_HOME"  # on tvm@0.26, relaxed'
    assert names_in(text) == {"onnx", "mlir", "iree", "tvm"}
