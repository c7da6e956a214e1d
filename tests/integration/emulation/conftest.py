import sys
from pathlib import Path

import numpy as np
import pytest

from kit.core.locations import cache_folder
from kit.emulation import NotEmulatedError, fault_in, prepare
from kit.execution.process import run_process

THREAD_ID = {"gfx942": "llvm.amdgcn.workitem.id.x", "sm_80": "llvm.nvvm.read.ptx.sreg.tid.x"}


@pytest.fixture
def launch(tmp_path):
    """Run LLVM IR that turns `%x`, a thread's element of the i32 `%values`, into `%y`."""

    def run(body, threads=64, on="gfx942", values=None, prelude="", workgroups=1, shared_bytes=0):
        module = f"""{prelude}
define void @main(ptr addrspace(1) %values) {{
start:
  %id = call i32 @{THREAD_ID[on]}()
  %mine = getelementptr i32, ptr addrspace(1) %values, i32 %id
  %x = load i32, ptr addrspace(1) %mine
{body}
  store i32 %y, ptr addrspace(1) %mine
  ret void
}}
"""
        device = prepare([module], on, tmp_path, cache_folder() / "emulator")
        path = tmp_path / "values.npy"
        np.save(path, np.arange(threads, dtype=np.int32) if values is None else values)
        client = [sys.executable, Path(__file__).with_name("launch_kernel.py"), path]
        sizes = map(str, (workgroups, threads, shared_bytes))
        finished = run_process([*client, *sizes], seconds=60, environment=device.environment)
        if fault := fault_in(finished):
            raise NotEmulatedError(fault)
        assert finished.ok, finished.stderr
        return np.load(path).tolist()

    return run
