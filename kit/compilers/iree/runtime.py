"""Run a compiled module with its release's own iree-run-module."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from kit.compilers.iree import emulated, values
from kit.compilers.iree.build import Build
from kit.compilers.iree.diagnostics import runtime_failure
from kit.compilers.iree.flags import converted_type, flag_values, why_not_runnable
from kit.compilers.iree.releases import BACKENDS
from kit.core.errors import CannotRun
from kit.core.judging.compare import narrowest
from kit.core.values.arrays import Array, Arrays, DType, element_name, is_inexact, read_npy
from kit.core.values.interface import Parameter, Signature
from kit.execution.job import Job
from kit.execution.process import Finished

_NEEDS_MORE = re.compile(r"required module '.*?' not \w+|no provider registered[^;\n]*")
_WRONG_DEVICE = re.compile(
    r"NoBinaryForGpu|NO_BINARY_FOR_GPU|UNSUPPORTED_PTX_VERSION|not found or unavailable"
    r"|none of the executable binaries in the module are supported"
)


class IreeModule:
    def __init__(self, build: Build, job: Job, path: Path, flags: Sequence[str]) -> None:
        self._build, self._job, self._path, self._flags = build, job, path, flags
        self._driver = BACKENDS[job.config.backend].driver
        self._emulator: emulated.Emulator | None = None
        self.precision: DType | None = None
        emulated.share_dumps(job)

    @property
    def emulated(self) -> bool:
        return self._emulator is not None

    def run(self, signature: Signature, inputs: Arrays) -> Arrays:
        if reason := why_not_runnable(self._flags):
            raise CannotRun(reason)
        if not self._emulator and not self._build.has_device(self._driver):
            self._emulator = emulated.Emulator(self._job)
        folder = self._job.folder
        call = [f"--function={signature.function}"]
        for index, (parameter, array) in enumerate(zip(signature.inputs, inputs, strict=True)):
            with np.errstate(over="ignore"):
                converted = array.astype(self._compiled_type(parameter))
            # A converted input gets its own name, since the user's input_N.npy would not do.
            stem = "input" if converted.dtype == array.dtype else "converted"
            call.append(values.input_flag(folder / f"{stem}_{index}", parameter, converted))
        types = [self._compiled_type(parameter) for parameter in signature.outputs]
        paths = [
            values.file_for(folder / f"output_{index}", np.dtype(float) if p.scalar else dtype)
            for index, (p, dtype) in enumerate(zip(signature.outputs, types, strict=True))
        ]
        for path in paths:
            path.unlink(missing_ok=True)
        self._invoke([*call, *(f"--output=@{path}" for path in paths)], recorded=True)
        # Raw outputs carry no shape, so it is read from a run that prints them.
        raw = any(path.suffix == ".bin" for path in paths)
        printed = self._invoke([*call, "--output_max_element_count=1"]).stdout if raw else ""
        return tuple(
            values.as_declared(_read(paths[i], types[i], printed, i), parameter, types[i])
            for i, parameter in enumerate(signature.outputs)
        )

    def _compiled_type(self, parameter: Parameter) -> DType:
        if parameter.dtype is None:
            raise CannotRun(f"{parameter.name} has a type that iree-run-module cannot be given")
        dtype = converted_type(parameter.dtype, self._flags)
        if dtype.itemsize < parameter.dtype.itemsize:
            names = element_name(parameter.dtype), element_name(dtype)
            self._job.note("the compiler demoted {} to {}".format(*names))
            if is_inexact(dtype):
                self.precision = narrowest(self.precision, dtype)
        return dtype

    def _invoke(self, arguments: Sequence[str], recorded: bool = False) -> Finished:
        arguments = [f"--device={self._driver}", f"--module={self._path}", *arguments]
        command: list[str | Path] = [self._build.tool("iree-run-module"), *arguments]
        shown = ["iree-run-module", *arguments] if recorded else None
        if self._emulator:
            finished = self._emulator.execute(command, shown)
        else:
            finished = self._job.execute("the runtime", command, shown=shown)
        if finished.ok:
            return finished
        if found := _NEEDS_MORE.search(finished.stderr):
            raise CannotRun(f"the module needs more than its inputs: {found[0]}")
        if self._job.config.backend == "llvm-cpu":
            self._require_runnable_cpu(finished)
        elif found := _WRONG_DEVICE.search(finished.stderr):
            raise CannotRun(f"this machine's device is not the one compiled for ({found[0]})")
        raise runtime_failure(finished)

    def _require_runnable_cpu(self, finished: Finished) -> None:
        """Tell a module built for another CPU from one that is broken."""
        chosen = [f for f in self._flags if "iree-llvmcpu-target-" in next(iter(flag_values([f])))]
        triple, features = self._resolve_cpu(chosen)
        host_triple, host_features = self._resolve_cpu(["--iree-llvmcpu-target-cpu=host"])
        if triple != host_triple:
            raise CannotRun(f"this machine's CPU cannot run code for {triple}")
        missing = sorted(features - host_features)
        if missing and runtime_failure(finished).signature == "SIGILL":
            raise CannotRun(
                f"this machine's CPU lacks features of the target: {', '.join(missing[:4])}"
            )

    def _resolve_cpu(self, flags: Sequence[str]) -> tuple[str, set[str]]:
        empty = self._job.folder / "empty.mlir"
        empty.write_text("module {}")
        command = [*BACKENDS["llvm-cpu"].selectors, *flags, "--compile-to=preprocessing"]
        text = self._job.execute(
            "iree-compile", [self._build.tool("iree-compile"), empty, *command]
        ).stdout
        architecture = "".join(re.findall(r'target_triple = "(\w+)', text)[:1])
        features = "".join(re.findall(r'cpu_features = "(.*?)"', text)[:1])
        return architecture, set(re.findall(r"\+([\w.-]+)", features))


def _read(path: Path, dtype: DType, printed: str, index: int) -> Array:
    if path.suffix == ".npy":
        return read_npy(path)
    header = re.search(rf"result\[{index}\]: hal\.buffer_view\n((?:\d+x)*)", printed)
    if not header:
        raise CannotRun(f"the runtime did not print the shape of output {index}")
    return np.fromfile(path, dtype).reshape([int(size) for size in header[1].split("x")[:-1]])
