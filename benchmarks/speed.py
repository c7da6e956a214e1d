"""Hold the kit's speed and memory against their targets, each as a ratio measured in this run.

Usage: python benchmarks/speed.py [NAME...]. It needs the `bench` extra and an idle machine.
"""

import sys

import hunts
import scaling
import searches
import sweeps
import traces

BENCHMARKS = {
    "sweep-mlir": sweeps.mlir,
    "sweep-onnx": sweeps.onnx,
    "sweep-onnxruntime": sweeps.onnxruntime,
    "imports": sweeps.imports,
    "minilm": traces.minilm,
    "scaling": scaling.tenfold,
    "reduce": searches.reduce,
    "triage": searches.triage,
    "hunt": hunts.whole_suite,
}

if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - BENCHMARKS.keys():
        sys.exit(f"There is no benchmark {min(unknown)}. Choose from: {', '.join(BENCHMARKS)}.")
    print("| Work | Measured | Ratio | Target | Met |\n|---|---|---|---|---|")
    for name in sys.argv[1:] or BENCHMARKS:
        for row in BENCHMARKS[name]():
            print(row, flush=True)
