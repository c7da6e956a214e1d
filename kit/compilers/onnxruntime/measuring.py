"""Lines of Python that work out each metric as `figure`, once `run` is defined."""

from kit.compilers.measuring import REPETITION_SECONDS, REPETITIONS

TIMED = "CPU time, on one thread unless a flag says otherwise"
RUN_TIME = [
    "import time",
    "run()",
    "def repetition():",
    "    start, calls = time.process_time(), 0",
    f"    while (spent := time.process_time() - start) < {REPETITION_SECONDS}:",
    "        run()",
    "        calls += 1",
    "    return spent / calls",
    f"figure = min(repetition() for _ in range({REPETITIONS}))",
]

SAVE = 'options.optimized_model_filepath = "optimised.onnx"'
SIZE = ["import os", 'figure = os.path.getsize("optimised.onnx")']

PEAK_RESET = "/proc/self/clear_refs"
MEMORY_RESOLUTION = 1024**2
# Otherwise ONNX Runtime and malloc would both keep what the warm-up had used.
NO_POOLS = [
    "options.enable_cpu_mem_arena = False",
    "import ctypes",
    "libc = ctypes.CDLL(None)",
    "libc.mallopt(-3, 65536)  # M_MMAP_THRESHOLD",
]
MEMORY = [
    "run()",
    "libc.malloc_trim(0)",
    'peak = lambda: 1024 * int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])',
    f'with open("{PEAK_RESET}", "w") as reset: reset.write("5")',
    "before = peak()",
    "outputs = run()",
    "figure = peak() - before",
]
