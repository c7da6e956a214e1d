"""Spell a list of passes as an iree-opt pipeline."""

import re

from kit.compilers.iree.tools import Tools
from kit.execution.job import Job


def pipeline_flag(tools: Tools, job: Job) -> str:
    passes = job.options.passes
    if len(passes) == 1 and passes[0].startswith("builtin.module("):
        return f"--pass-pipeline={passes[0]}"
    nested = (_nested(tools, job, name.removeprefix("--")) for name in passes)
    return f"--pass-pipeline=builtin.module({','.join(nested)})"


def _nested(tools: Tools, job: Job, name: str) -> str:
    """Put a bare pass name under the kind of op that it runs on, which only iree-opt knows."""
    if re.match(r"[\w.]+\(", name):
        return name
    empty = job.folder / "empty.mlir"
    empty.write_text("module {}")
    probe = f"--pass-pipeline=builtin.module({name})"
    complaint = job.execute("iree-opt", [tools.tool("iree-opt"), empty, probe]).stderr
    if restricted := re.search(r"restricted to '([\w.]+)'", complaint):
        return f"{restricted[1]}({name})"
    return f"any({name})" if "unable to schedule pass" in complaint else name
