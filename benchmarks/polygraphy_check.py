"""Polygraphy's check script: exits 1 if the stock tools disagree with onnxruntime on a model."""

import subprocess
import sys

import numpy as np
import onnxruntime

if __name__ == "__main__":
    tools, model, *flags = sys.argv[1:]
    session = onnxruntime.InferenceSession(model)
    random = np.random.default_rng(0)
    feed = {i.name: random.standard_normal(i.shape).astype("f4") for i in session.get_inputs()}
    expected = session.run(None, feed)
    for index, array in enumerate(feed.values()):
        np.save(f"in{index}.npy", array)
    values = [f"--input=@in{index}.npy" for index in range(len(feed))]
    values += [f"--output=@out{index}.npy" for index in range(len(expected))]
    for tool, *arguments in (
        ["iree-import-onnx", model, "-o", "probe.mlir"],
        ["iree-compile", "probe.mlir", *flags, "-o", "probe.vmfb"],
        [
            "iree-run-module",
            "--device=local-task",
            "--module=probe.vmfb",
            "--function=main",
            *values,
        ],
    ):
        if subprocess.run([f"{tools}/{tool}", *arguments]).returncode:
            sys.exit(0)  # another failure than the one sought
    same = (np.allclose(np.load(f"out{i}.npy"), e, 1e-3, 1e-4) for i, e in enumerate(expected))
    sys.exit(not all(same))
