"""The plain Python that does what the worker does, for an outcome's commands."""

from typing import Any

from kit.compilers.measuring import REPETITION_SECONDS, REPETITIONS
from kit.compilers.python_scripts import load_expression, with_double_quotes
from kit.core.values.arrays import Arrays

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
    '    numpy.save(f"output_{index}.npy", value)',
    "    print(value)",
]
SIZE = [
    "import os",
    "add_up = lambda output, objects, **_: print(sum(map(os.path.getsize, objects)))",
    "compiled.export_library('model.so', fcompile=add_up)",
]
ROUND_TRIP = [
    "tvm.ir.assert_structural_equal(mod, tvm.script.from_source(mod.script(show_meta=True)))"
]


def command(source: dict[str, Any], steps: list[str]) -> list[str]:
    load = [line.format(file=source["path"].name) for line in _LOAD[source["format"]]]
    if source["format"] == "onnx" and not source["training"]:
        load.append("mod = relax.transform.DecomposeOpsForInference()(mod)")
    script = "\n".join(["import tvm", "from tvm import relax", *load, *steps])
    return ["python", "-c", with_double_quotes(script)]


def building(settings: dict[str, Any], only_kernels: bool) -> list[str]:
    cpu = settings["cpu"]
    spelled = "tvm.target.codegen.llvm_get_system_cpu()" if cpu == "host" else repr(cpu)
    target = f"{{'kind': 'llvm', 'mcpu': {spelled}}}" if cpu else "'llvm'"
    return [
        f"with tvm.target.Target({target}) as target, {_context(settings)}:",
        *(f"    mod = relax.get_pipeline({name!r})(mod)" for name in settings["pipelines"]),
        f"    compiled = {'tvm' if only_kernels else 'relax'}.build(mod, target=target)",
        "vm = compiled" if only_kernels else "vm = relax.VirtualMachine(compiled, tvm.cpu())",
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
    """Return the lines that run a TIR function, whose outputs are its arguments at `writes`."""
    return [
        *kernel_arguments(inputs, outputs, takes, writes),
        f"vm[{function!r}](*arguments)",
        f"result = [arguments[position] for position in {writes}]",
        *_SAVE,
    ]


def running(function: str, inputs: Arrays) -> list[str]:
    return [*arguments(inputs), f"result = vm[{function!r}](*arguments)", *_SAVE]


def arguments(inputs: Arrays) -> list[str]:
    return [*_PREPARE, f"arguments = [{', '.join(_loads(inputs))}]"]


def kernel_arguments(
    inputs: Arrays, outputs: Arrays, takes: list[int], writes: list[int]
) -> list[str]:
    values = {
        position: f"tensor(numpy.zeros({array.shape}, {array.dtype.name!r}))"
        for position, array in zip(writes, outputs, strict=False)
    }
    for position, array, load in zip(takes, inputs, _loads(inputs), strict=True):
        values[position] = load if array.ndim or position in writes else repr(array.item())
    return [*_PREPARE, f"arguments = [{', '.join(values[each] for each in sorted(values))}]"]


def timing(function: str) -> list[str]:
    repeating = f"repeat={REPETITIONS}, min_repeat_ms={round(REPETITION_SECONDS * 1000)}"
    return [
        "import os",
        "os.environ['TVM_NUM_THREADS'] = '1'",
        f"timer = vm.time_evaluator({function!r}, tvm.cpu(), number=1, {repeating})",
        "print(timer(*arguments).min)",
    ]


def measuring_memory(function: str) -> list[str]:
    return [
        "peak = lambda: int(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])",
        "print(5, file=open('/proc/self/clear_refs', 'w'), flush=True)",
        "before = peak()",
        f"vm[{function!r}](*arguments)",
        "print((peak() - before) * 1024)",
    ]


def timed(steps: list[str]) -> list[str]:
    return [
        "import time",
        "started = time.process_time()",
        *steps,
        "print(time.process_time() - started)",
    ]


def _loads(inputs: Arrays) -> list[str]:
    arrays = (load_expression(f"'input_{n}.npy'", array) for n, array in enumerate(inputs))
    return [f"tensor({each})" for each in arrays]


def _context(settings: dict[str, Any]) -> str:
    given = (f"{k}={v!r}" for k, v in settings["context"].items() if v not in ([], {}))
    return f"tvm.transform.PassContext({', '.join(given)})"
