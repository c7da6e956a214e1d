"""Run the modules that emulation_against_gpu.py prepared: `python run_on_gpu.py FOLDER`.

It needs an NVIDIA GPU, its driver and Python's standard library. It writes FOLDER/gpu.json.
"""

import json
import subprocess
import sys
from pathlib import Path
from typing import Any

RUNS = 3  # a race need not show every time


def run(folder: Path, command: list[str]) -> dict[str, Any]:
    """How the command ended, and the bytes of each output in hex."""
    finished = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    files = {}
    for path in folder.glob("output_*"):
        files[path.name] = path.read_bytes().hex()
        path.unlink()
    return {"finished": [finished.returncode, finished.stdout, finished.stderr], "files": files}


def main(root: Path) -> None:
    query = ["nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader"]
    device = subprocess.check_output(query, text=True).strip()
    runs = {}
    for path in sorted(root.glob("*/emulated.json")):
        if command := json.loads(path.read_text())["command"]:
            runs[path.parent.name] = [run(path.parent, command) for _ in range(RUNS)]
            print(path.parent.name, [r["finished"][0] for r in runs[path.parent.name]], flush=True)
    (root / "gpu.json").write_text(json.dumps({"device": device, "runs": runs}))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
