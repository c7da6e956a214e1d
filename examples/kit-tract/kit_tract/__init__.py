"""tract (https://github.com/sonos/tract) as a compiler for the kit."""

from pathlib import Path
from typing import Any

import kit
from kit import plugin


class Tract(plugin.Compiler):
    name = "tract"
    package = "tract"
    releases = ("0.21.0", "0.21.7", "0.21.13", "0.22.1", "0.23.9")
    formats = ("onnx",)

    def open(self, toolchain: plugin.Toolchain) -> plugin.Build:
        environment = plugin.environment_for(toolchain, self.requirements(toolchain), "tract")
        return TractBuild(plugin.Worker(environment, Path(__file__).with_name("worker.py")))


class TractBuild(plugin.Build):
    def __init__(self, worker: plugin.Worker) -> None:
        self.worker = worker

    def identity(self, options: plugin.Options) -> str:
        return self.worker.environment.identity

    def compile(self, program: kit.Program, job: plugin.Job) -> plugin.Module:
        path = job.folder / "model.onnx"
        path.write_bytes(program.source)
        self.worker.call(job, "check_compiles", path=path)
        return TractModule(self.worker, job, path)


class TractModule(plugin.Module):
    def __init__(self, worker: plugin.Worker, job: plugin.Job, path: Path) -> None:
        self.worker, self.job, self.path = worker, job, path

    def run(self, interface: plugin.Interface, inputs: tuple[Any, ...]) -> tuple[Any, ...]:
        call = {"path": self.path, "inputs": inputs}
        return tuple(self.worker.call(self.job, "run", stage=plugin.RUNTIME, **call))
