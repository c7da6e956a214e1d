"""Other programs with a case's bug: with other names, other sizes, or inside a larger graph."""

import re
from collections.abc import Iterator

import numpy as np
import onnx
from onnx import helper

import kit
from kit.core.values.arrays import Arrays

SIDE = 6
SIZE = r"(?<![\w.])(\d+)(?![\d.])"
# Where each format writes the sizes of a tensor.
TYPES = {
    "onnx": r"(?<=\w)\[[\w, ?]*\](?! *\{)",
    "mlir": r"(?<=tensor<)[\dx?]+",
    "relax": r"(?<=R\.Tensor\()\([\d, ]*\)",
}
# Ops of other cases are among these, so that a match by ops alone is misled.
ONNX_BLOCK = """
  t{n} = Transpose({x})
  m{n} = MatMul(t{n}, side)
  r{n} = Relu(m{n})
  a{n} = Add(r{n}, side)
  s{n} = Sub(a{n}, t{n})
  z{n} = Tanh(s{n})"""
MLIR_BRANCH = """%side1 = arith.mulf %side, %side : {type}
  %side2 = arith.addf %side1, %side : {type}
  %side3 = math.absf %side2 : {type}
  %side4 = arith.negf %side3 : {type}
  """


def renamed(program: kit.Program, inputs: Arrays, expected: Arrays) -> Iterator[kit.Program]:
    values = {"inputs": inputs, "expected": expected or None}
    if program.format == "onnx":
        model = onnx.compose.add_prefix(onnx.load_from_string(program.source), "encoder_7_")
        model.graph.name = "network"
        yield kit.Program.from_onnx(model, **values)
    elif program.format == "mlir":
        text = re.sub(r"%(?=[A-Za-z])", "%my_", program.text).replace("@main", "@forward")
        yield kit.Program.from_mlir(text, **values)
    else:
        yield kit.Program.from_relax(re.sub(r"\b([xy])\b", r"my_\1", program.text), **values)


def resized(case: kit.Case, inputs: Arrays) -> Iterator[kit.Program]:
    """Each has one size changed wherever it stands in a type. Many are invalid, or lose the bug."""
    form, text = case.program().format, case.source().read_text()
    pattern = r"(\d+)" if form == "mlir" else SIZE
    sizes = {int(n) for shape in re.findall(TYPES[form], text) for n in re.findall(pattern, shape)}
    for old in sorted(sizes - {0}, key=lambda size: (size == 1, size)):
        for new in (old + 1, old * 2, old + 2):

            def change(found: re.Match[str], old: int = old, new: int = new) -> str:
                return re.sub(pattern, lambda m: str(new) if int(m[0]) == old else m[0], found[0])

            changed = re.sub(TYPES[form], change, text)
            arrays = [np.resize(a, [new if n == old else n for n in a.shape]) for a in inputs]
            try:
                if form == "onnx":
                    model = _with_outputs_inferred(onnx.parser.parse_model(changed))
                    yield kit.Program.from_onnx(model, inputs=arrays)
                else:
                    read = kit.Program.from_mlir if form == "mlir" else kit.Program.from_relax
                    reference = case.fixed if case.failure == "wrong" else None
                    yield read(changed, inputs=arrays, reference=reference)
            except (onnx.checker.ValidationError, onnx.shape_inference.InferenceError):
                continue


def buried(program: kit.Program, inputs: Arrays, expected: Arrays) -> Iterator[kit.Program]:
    """For ONNX, first with ops before and after its own; failing that, only beside them."""
    side = np.linspace(-1, 1, SIDE * SIDE, dtype="f").reshape(SIDE, SIDE)
    more = (*expected, -np.abs(side * side + side)) if expected else None
    if program.format == "onnx":
        for surrounded in (True, False):
            model = _in_a_network(onnx.load_from_string(program.source), surrounded)
            yield kit.Program.from_onnx(model, inputs=[*inputs, side])
    elif program.format == "mlir":
        type_ = f"tensor<{SIDE}x{SIDE}xf32>"
        comma = ", " if inputs else ""
        head = rf"@main(\1{comma}%side: {type_}) -> (\2, {type_}) {{"
        text = re.sub(r"@main\((.*)\) -> (.*) \{", head, program.text)
        tail = MLIR_BRANCH.format(type=type_) + rf"return \1, %side4 : \2, {type_}"
        text = re.sub(r"return (%\w+) : (.*)", tail, text)
        yield kit.Program.from_mlir(text, inputs=[*inputs, side], expected=more)
    else:
        head = rf'def main(\1, side: R.Tensor(({SIDE}, {SIDE}), "float32")):'
        text = re.sub(r"def main\((.*)\):", head, program.text)
        text = text.replace("return y", "return y, R.negative(R.abs(side * side + side))")
        yield kit.Program.from_relax(text, inputs=[*inputs, side], expected=more)


def _with_outputs_inferred(model: onnx.ModelProto) -> onnx.ModelProto:
    """Raises if the model is invalid."""
    try:
        onnx.checker.check_model(model, full_check=True)
    except onnx.shape_inference.InferenceError:
        for output in model.graph.output:
            output.type.tensor_type.ClearField("shape")
        model = onnx.shape_inference.infer_shapes(model, strict_mode=True)
        onnx.checker.check_model(model, full_check=True)
    return model


def _in_a_network(model: onnx.ModelProto, surrounded: bool) -> onnx.ModelProto:
    graph = model.graph
    nodes = list(graph.node)
    if surrounded:
        for value in filter(_is_float, graph.input):
            inner, value.name = value.name, f"outer_{value.name}"
            nodes[:0] = _twice_negated(value.name, inner)
        for value in filter(_is_float, graph.output):
            inner, value.name = value.name, f"outer_{value.name}"
            nodes += _twice_negated(inner, value.name)
    blocks = "".join(ONNX_BLOCK.format(n=n, x=f"z{n - 1}" if n else "side") for n in range(4))
    square = f"float[{SIDE},{SIDE}]"
    branch = onnx.parser.parse_graph(f"g ({square} side) => ({square} z3) {{{blocks}}}")
    branch = onnx.compose.add_prefix_graph(branch, "branch_")
    del graph.node[:]
    graph.node.extend([*branch.node[:12], *nodes, *branch.node[12:]])
    graph.input.extend(branch.input)
    graph.output.extend(branch.output)
    return model


def _is_float(value: onnx.ValueInfoProto) -> bool:
    return value.type.tensor_type.elem_type == onnx.TensorProto.FLOAT


def _twice_negated(source: str, result: str) -> list[onnx.NodeProto]:
    between = f"{result}_negated"
    return [
        helper.make_node("Neg", [source], [between]),
        helper.make_node("Neg", [between], [result]),
    ]
