"""Child process: evaluate `model.onnx` on `inputs.npz` in a folder, and write `reference.npz`."""

import json
import signal
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import onnx

from kit.core.judging.compare import Reference, Tolerance, compare, narrowest
from kit.core.judging.rounding import measure_slack
from kit.core.values.arrays import Arrays, DType, as_array, is_numpy_native, pack, unpack
from kit.formats.onnx.randomness import random_outputs
from kit.formats.onnx.source import cast_targets, graph_inputs, parameter_of

SECOND_OPINION_SECONDS = 5
Evaluate = Callable[[Arrays], Arrays]


def _onnxruntime(model: onnx.ModelProto) -> Any:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    # The reference should be the operators as written, not another optimiser's view of them.
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 4
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(
        model.SerializeToString(), options, providers=["CPUExecutionProvider"]
    )


def _onnx_reference(model: onnx.ModelProto) -> Any:
    from onnx.reference import ReferenceEvaluator

    return ReferenceEvaluator(model)


def _evaluator(model: onnx.ModelProto, session: Any) -> Evaluate:
    names = [value.name for value in graph_inputs(model.graph)]
    declared = [parameter_of(value).dtype for value in model.graph.output]

    def evaluate(inputs: Arrays) -> Arrays:
        outputs = session.run(None, dict(zip(names, inputs, strict=True)))
        return _tensors(list(map(_as_declared, outputs, declared)))

    return evaluate


def _as_declared(value: Any, dtype: DType | None) -> Any:
    """onnxruntime returns the bits of a float that numpy lacks, as unsigned integers."""
    if dtype is None or is_numpy_native(dtype) or value.dtype.kind != "u":
        return value
    return value.view(dtype)


def _tensors(value: Any) -> Arrays:
    """A sequence stands for its tensors, and an absent optional for none."""
    if isinstance(value, list | tuple):
        return tuple(tensor for item in value for tensor in _tensors(item))
    return () if value is None else (as_array(value),)


def _give_up(number: int, frame: object) -> None:
    raise TimeoutError("it took too long")


def main(folder: Path, second_opinion: bool) -> dict[str, Any]:
    model = onnx.load(folder / "model.onnx")
    inputs = unpack((folder / "inputs.npz").read_bytes()).get("inputs", ())
    if random := random_outputs(model.SerializeToString(), inputs):
        return {"problem": f"{min(random.values())} gives random values"}
    signal.signal(signal.SIGALRM, _give_up)
    first: Reference | None = None
    problems = []
    refused_inputs = False
    for origin, start in (("onnxruntime", _onnxruntime), ("onnx.reference", _onnx_reference)):
        evaluate = None
        signal.alarm(SECOND_OPINION_SECONDS if first else 0)
        try:
            evaluate = _evaluator(model, start(model))
            outputs = evaluate(inputs)
        except Exception as error:  # each library has its own family of errors
            problems.append(f"{origin}: {str(error).strip()[:300]}")
            refused_inputs |= evaluate is not None and "[ONNXRuntimeError]" in str(error)
            continue
        finally:
            signal.alarm(0)
        if first:
            types = (*cast_targets(model.SerializeToString()), *(array.dtype for array in inputs))
            doubt = compare(outputs, first, Tolerance(precision=narrowest(*types)))
            return {"origin": first.origin, "doubt": doubt and doubt.message}
        first = Reference(outputs, origin, measure_slack(evaluate, inputs, outputs))
        (folder / "reference.npz").write_bytes(
            pack({"outputs": outputs, "slack": first.slack or ()})
        )
        if not second_opinion:
            break
    if first:
        return {"origin": first.origin}
    return {"problem": "; ".join(problems), "refused_inputs": refused_inputs}


if __name__ == "__main__":
    _folder = Path(sys.argv[1])
    (_folder / "report.json").write_text(json.dumps(main(_folder, "--second-opinion" in sys.argv)))
