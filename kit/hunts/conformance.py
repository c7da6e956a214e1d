"""ONNX's operator conformance cases, written out once as a folder of models.

The onnx package builds them all in memory as it is imported, so a child process does that.
"""

import json
import shutil
import sys
import warnings
from importlib.metadata import version
from pathlib import Path
from typing import Any

from filelock import FileLock

from kit.core.errors import KitError
from kit.core.locations import cache_folder
from kit.core.progress import progress
from kit.execution.environments import kits_environment
from kit.execution.process import run_process

EXPORT_SECONDS = 900


def conformance_folder() -> Path:
    folder = cache_folder() / "suites" / f"onnx-{version('onnx')}"
    if folder.is_dir():
        return folder
    staging = folder.with_name(f".{folder.name}")
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with progress("Unpacking ONNX's conformance cases"), FileLock(f"{staging}.lock"):
            if not folder.is_dir():
                shutil.rmtree(staging, ignore_errors=True)
                python = kits_environment("the conformance cases")
                finished = run_process(
                    [python.python, "-P", "-m", __name__, staging],
                    seconds=EXPORT_SECONDS,
                    environment=dict(python.variables),
                )
                if not finished.ok:
                    raise OSError(finished.stderr.strip().rpartition("\n")[2])
                staging.rename(folder)
    except OSError as error:
        raise KitError(
            f"Cannot write ONNX's conformance cases to {folder}: {error}. "
            "Set KIT_CACHE_DIR to a writable folder with 100 MB free."
        ) from error
    return folder


def _export(root: Path) -> None:
    """Write the cases in ONNX's own layout, with the operator added to each data.json."""
    from onnx.backend.test.loader import load_model_tests

    warnings.simplefilter("ignore")  # some cases overflow on purpose
    cases: dict[str, Any] = {case.name: case for case in load_model_tests(kind="node")}
    for name, case in cases.items():
        folder, graph = root / name.removeprefix("test_"), case.model.graph
        folder.mkdir(parents=True)
        (folder / "model.onnx").write_bytes(case.model.SerializeToString())
        # An expanded case is an operator's definition in terms of others.
        operator = cases.get(name.partition("_expanded")[0], case).model.graph.node[0].op_type
        facts = {"rtol": case.rtol, "atol": case.atol, "operator": operator}
        (folder / "data.json").write_text(json.dumps(facts))
        for number, (inputs, outputs) in enumerate(case.data_sets):
            data_set = folder / f"test_data_set_{number}"
            data_set.mkdir()
            sides = (("input", inputs, graph.input), ("output", outputs, graph.output))
            for role, values, declared in sides:
                for index, (value, info) in enumerate(zip(values, declared, strict=True)):
                    data = _message(value, info).SerializeToString()
                    (data_set / f"{role}_{index}.pb").write_bytes(data)


def _message(value: Any, info: Any) -> Any:
    from onnx import TensorProto, numpy_helper

    if isinstance(value, TensorProto):
        return value
    writers: dict[str, Any] = {
        "sequence_type": numpy_helper.from_list,
        "optional_type": numpy_helper.from_optional,
        "map_type": numpy_helper.from_dict,
    }
    return writers.get(info.type.WhichOneof("value"), numpy_helper.from_array)(value, info.name)


if __name__ == "__main__":
    _export(Path(sys.argv[1]))
