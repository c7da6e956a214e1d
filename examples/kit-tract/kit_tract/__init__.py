"""tract (https://github.com/sonos/tract) as a compiler for the kit."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import kit
from kit import plugin

SKIP = "--skip="
LISTING = plugin.Language("tract", op=r" = (\S+)$")


class Tract(plugin.Compiler):
    name = "tract"
    package = "tract"
    releases = ("0.21.0", "0.21.7", "0.21.13", "0.22.1", "0.23.9")
    formats = ("onnx",)
    options = ("flags",)

    def open(self, toolchain: plugin.Toolchain) -> plugin.Build:
        environment = plugin.environment_for(toolchain, self.requirements(toolchain), "tract")
        worker = plugin.Worker(environment, Path(__file__).with_name("worker.py"))
        return TractBuild(str(toolchain), worker)


class TractBuild(plugin.Build, plugin.Tracing, plugin.LeavingOut):
    def __init__(self, name: str, worker: plugin.Worker) -> None:
        self.name, self.worker = name, worker

    def identity(self, options: plugin.Options) -> str:
        return self.worker.environment.identity

    def compile(self, program: kit.Program, job: plugin.Job) -> plugin.Module:
        request = self._request(program, job)
        self.worker.call(job, "check_compiles", **request)
        return TractModule(self.worker, job, request)

    def trace(self, program: kit.Program, job: plugin.Job, complete: bool = False) -> kit.Trace:
        request, passes = self._request(program, job), self.optional_passes(program, job)
        if not passes:
            raise plugin.Unsupported("this release does not show its passes")
        edits: list[plugin.Edit] = []
        for done, name in enumerate(["input", *passes]):
            skipped = [*request["skipped"], *passes[done:]]
            try:
                text = self.worker.call(job, "listing", path=request["path"], skipped=skipped)
            except kit.Failure as failure:
                return kit.Trace(
                    self.name, "cpu", edits, LISTING, failure.verdict, str(failure), name
                )
            edits.append(plugin.Edit.of(name, text))
        return kit.Trace(self.name, "cpu", edits, LISTING)

    def optional_passes(self, program: kit.Program, job: plugin.Job) -> list[str]:
        return list(self.worker.call(job, "passes"))

    def without_passes(self, options: plugin.Options, names: Sequence[str]) -> plugin.Options:
        return options.changed(flags=(*options.flags, *(SKIP + name for name in names)))

    def _request(self, program: kit.Program, job: plugin.Job) -> dict[str, Any]:
        skipped = [flag.removeprefix(SKIP) for flag in job.options.flags]
        if skipped and (unknown := {*skipped} - {*self.optional_passes(program, job)}):
            raise plugin.UnknownOption(f"this release cannot skip {min(unknown)}")
        path = job.folder / "model.onnx"
        path.write_bytes(program.source)
        return {"path": path, "skipped": skipped}


class TractModule(plugin.Module):
    def __init__(self, worker: plugin.Worker, job: plugin.Job, request: dict[str, Any]) -> None:
        self.worker, self.job, self.request = worker, job, request

    def run(self, interface: plugin.Interface, inputs: tuple[Any, ...]) -> tuple[Any, ...]:
        call = {**self.request, "inputs": inputs}
        return tuple(self.worker.call(self.job, "run", stage=plugin.RUNTIME, **call))
