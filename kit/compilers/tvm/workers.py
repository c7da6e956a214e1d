"""Ask a TVM build to do something, in a process of its own.

Importing TVM takes seconds, so each build is imported once, by a server that forks for every
request. The job runs a small stand-in process that lives and dies as that fork does, so the usual
limits and cancellation apply. See `worker/serving.py` for the other end.
"""

import atexit
import contextlib
import json
import os
import shutil
import sys
import tempfile
import threading
from pathlib import Path
from typing import Any

import psutil

from kit.compilers.tvm.build import Build
from kit.compilers.tvm.diagnostics import require_success
from kit.compilers.tvm.worker.stand_in import NO_SERVER
from kit.core.errors import Untested
from kit.execution.job import Job
from kit.execution.process import Finished, Limit, run_process

START_SECONDS = 300
_HERE = Path(__file__).parent
_START = "import sys; sys.path.append(sys.argv[1]); from worker.operations import start; "
_START += "start(sys.argv[2], int(sys.argv[3]))"

_servers: dict[Build, "_Server"] = {}


def ask(build: Build, job: Job, operation: str, **arguments: Any) -> Any:
    """The result of one of the functions in `worker/operations.py`."""
    server = _servers.setdefault(build, _Server(build))
    with contextlib.suppress(ServerGone):  # it leaves when idle
        return ask_at(server.address(), job, "the compiler", operation, arguments)
    return ask_at(server.address(), job, "the compiler", operation, arguments)


class ServerGone(Untested):
    """Nothing answers at an address."""


def ask_at(address: Path, job: Job, stage: str, operation: str, arguments: dict[str, Any]) -> Any:
    request, reply, pid = (job.folder / name for name in ("request.json", "reply.json", "pid"))
    request.write_text(json.dumps({"operation": operation, "arguments": arguments}, default=str))
    for stale in (reply, pid):
        stale.unlink(missing_ok=True)

    def memory_guard(_: str) -> Limit | None:
        with contextlib.suppress(OSError, ValueError, psutil.Error):
            if psutil.Process(int(pid.read_text())).memory_info().rss > job.memory_limit:
                return "memory"
        return None

    stand_in = _HERE / "worker" / "stand_in.py"
    command: list[str | Path] = [sys.executable, "-I", "-S", stand_in, address, job.folder]
    finished = job.execute(stage, command, watch=memory_guard)
    if finished.status == NO_SERVER:
        raise ServerGone("the process that held TVM was stopped from outside")
    if finished.stderr not in job.log:
        job.log += finished.stderr
    answer = json.loads(reply.read_text()) if reply.exists() else {}
    require_success(finished, answer, running=operation == "run")
    return answer["result"]


class _Server:
    def __init__(self, build: Build) -> None:
        self._build = build
        self._lock = threading.Lock()
        self._address: Path | None = None

    def address(self) -> Path:
        with self._lock:
            if not (self._address and self._address.exists()):
                folder = Path(tempfile.mkdtemp(prefix="kit-tvm-"))
                atexit.register(shutil.rmtree, folder, ignore_errors=True)
                self._address = folder / "socket"
                if not (finished := self._start(self._address)).ok:
                    reason = finished.stderr.strip().rpartition("\n")[2][:300]
                    raise Untested(f"{self._build.toolchain} does not start: {reason}")
            return self._address

    def _start(self, address: Path) -> Finished:
        try:
            return run_process(
                [self._build.python, "-P", "-c", _START, _HERE, address, str(os.getpid())],
                seconds=START_SECONDS,
                environment={
                    **dict(self._build.environment),
                    "PYTHONDONTWRITEBYTECODE": "",
                    "OPENBLAS_NUM_THREADS": "1",  # a process with threads cannot fork safely
                    "TVM_FFI_DISABLE_TORCH_C_DLPACK": "1",
                },
            )
        except OSError as error:
            raise Untested(f"{self._build.toolchain} does not start: {error}") from error
