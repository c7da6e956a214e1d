"""Run a module that a worker has built and still holds."""

from collections.abc import Callable, Sequence
from pathlib import Path

from kit.compilers.tvm import scripts
from kit.compilers.tvm.workers import ask_at
from kit.core.errors import CannotRun, Failure
from kit.core.values.arrays import Arrays, read_npy, write_npy
from kit.core.values.interface import Signature
from kit.execution.job import Job


class TvmModule:
    emulated = False
    precision = None

    def __init__(
        self, job: Job, address: Path, functions: Sequence[str], record: Callable[[list[str]], None]
    ) -> None:
        self._job, self._address, self._functions, self._record = job, address, functions, record

    def run(self, signature: Signature, inputs: Arrays) -> Arrays:
        if opaque := [p.name for p in signature.inputs if p.dtype is None]:
            raise CannotRun(f"{opaque[0]} has a type that the kit cannot pass")
        # The ONNX importer calls every graph `main`.
        function = signature.function if signature.function in self._functions else "main"
        self._record(scripts.running(function, len(inputs)))
        given = [(self._job.folder / f"input_{i}.npy", a.dtype.name) for i, a in enumerate(inputs)]
        for (path, _), array in zip(given, inputs, strict=True):
            write_npy(path, array)
        arguments = {"function": function, "inputs": given, "folder": self._job.folder}
        try:
            outputs = ask_at(self._address, self._job, "the runtime", "run", arguments)
        except Failure as failure:
            if failure.signature == "SIGILL" and self._job.config.target not in (None, "host"):
                target = self._job.config.target
                raise CannotRun(f"this machine's CPU cannot run code for {target}") from failure
            raise
        return tuple(read_npy(Path(path)).view(dtype) for path, dtype in outputs)
