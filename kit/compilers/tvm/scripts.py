"""The plain Python that does what the worker does, for an outcome's commands."""

from typing import Any

from kit.core.values.arrays import Arrays, is_numpy_native

_LOAD = {
    "onnx": [
        "import onnx",
        "from tvm.relax.frontend.onnx import from_onnx",
        "mod = from_onnx(onnx.load({file!r}))",
    ],
    "relax": [
        "import importlib.util, sys",
        "from tvm.script.parser.core.entry import _default_globals",
        "spec = importlib.util.spec_from_file_location('model', {file!r})",
        "model = sys.modules['model'] = importlib.util.module_from_spec(spec)",
        "vars(model).update(_default_globals())",
        "spec.loader.exec_module(model)",
        "bare = {{k: v for k, v in vars(model).items() if isinstance(v, tvm.ir.BaseFunc)}}",
        "mod = [v for v in vars(model).values() if isinstance(v, tvm.IRModule)]",
        "mod = mod[-1] if mod else tvm.IRModule(bare)",
    ],
}
_PREPARE = [
    "import ml_dtypes, numpy",
    "tensor = getattr(tvm.runtime, 'tensor', None) or tvm.nd.array",
]
_SAVE = [
    "for index, value in enumerate([result] if hasattr(result, 'numpy') else result):",
    "    value = value.numpy() if hasattr(value, 'numpy') else value",
    "    numpy.save(f'output_{index}.npy', value)",
    "    print(value)",
]
ROUND_TRIP = [
    "tvm.ir.assert_structural_equal(mod, tvm.script.from_source(mod.script(show_meta=True)))"
]


def command(source: dict[str, Any], steps: list[str]) -> list[str]:
    load = [line.format(file=source["path"].name) for line in _LOAD[source["format"]]]
    if source["format"] == "onnx" and not source["training"]:
        load.append("mod = relax.transform.DecomposeOpsForInference()(mod)")
    script = "\n".join(["import tvm", "from tvm import relax", *load, *steps])
    return ["python", "-c", script.replace("'", '"')]  # the shell's quotes go around it


def building(settings: dict[str, Any], only_kernels: bool) -> list[str]:
    cpu = settings["cpu"]
    spelled = "tvm.target.codegen.llvm_get_system_cpu()" if cpu == "host" else repr(cpu)
    target = f"{{'kind': 'llvm', 'mcpu': {spelled}}}" if cpu else "'llvm'"
    return [
        f"with tvm.target.Target({target}) as target, {_context(settings)}:",
        *(f"    mod = relax.get_pipeline({name!r})(mod)" for name in settings["pipelines"]),
        "    vm = tvm.build(mod, target=target)"
        if only_kernels
        else "    vm = relax.VirtualMachine(relax.build(mod, target), tvm.cpu())",
    ]


def transforming(settings: dict[str, Any], passes: list[str], result: str) -> list[str]:
    return [
        f"with tvm.target.Target('llvm'), {_context(settings)}:",
        *(f"    mod = tvm.{name}()(mod)" for name in passes),
        f"open({result!r}, 'w').write(mod.script(show_meta=True))",
    ]


def running_kernel(
    function: str, inputs: Arrays, outputs: Arrays, takes: list[int], writes: list[int]
) -> list[str]:
    """For a TIR function, which takes its outputs as arguments at the positions `writes`."""
    arguments = {
        position: f"tensor(numpy.zeros({array.shape}, {array.dtype.name!r}))"
        for position, array in zip(writes, outputs, strict=False)
    }
    for position, array, load in zip(takes, inputs, _loads(inputs), strict=True):
        arguments[position] = load if array.ndim or position in writes else repr(array.item())
    return [
        *_PREPARE,
        f"arguments = [{', '.join(arguments[position] for position in sorted(arguments))}]",
        f"vm[{function!r}](*arguments)",
        f"result = [arguments[position] for position in {writes}]",
        *_SAVE,
    ]


def running(function: str, inputs: Arrays) -> list[str]:
    return [*_PREPARE, f"result = vm[{function!r}]({', '.join(_loads(inputs))})", *_SAVE]


def _loads(inputs: Arrays) -> list[str]:
    loads = []
    for index, array in enumerate(inputs):
        # A .npy file holds a type that numpy lacks as raw elements.
        view = "" if is_numpy_native(array.dtype) else f".view(ml_dtypes.{array.dtype.name})"
        loads.append(f"tensor(numpy.load('input_{index}.npy'){view})")
    return loads


def _context(settings: dict[str, Any]) -> str:
    given = (f"{k}={v!r}" for k, v in settings["context"].items() if v not in ([], {}))
    return f"tvm.transform.PassContext({', '.join(given)})"
