"""Run a model. Each request makes its session anew, since one with threads cannot be forked."""

from pathlib import Path
from typing import Any

from kit.compilers.measuring import Measurable, Meter
from kit.compilers.onnxruntime import measuring, scripts
from kit.compilers.onnxruntime.driver import Driver
from kit.compilers.onnxruntime.flags import settings_for
from kit.compilers.protocol import Module
from kit.core.errors import CannotRun, Unsupported
from kit.core.values.arrays import Arrays, DType, is_numpy_native, npy_bytes
from kit.core.values.interface import Interface
from kit.execution.job import RUNTIME, Job


class Session(Module, Measurable):
    def __init__(self, driver: Driver, job: Job, model: Path, configuring: list[str]) -> None:
        """`configuring` is the start of a script for the same session options."""
        self._driver, self._job, self._model = driver, job, model
        self._settings, self._configuring = settings_for(job.options), configuring
        self._position = len(job.commands) - 1
        self._repeated: Arrays | None = None
        self._later_runs: list[Any] = []

    def run(self, interface: Interface, inputs: Arrays) -> Arrays:
        raw, job = _raw_types(interface), self._job
        # One script makes the session and runs it.
        del job.commands[self._position :]
        job.record(scripts.command([*self._ready_to_run(raw), *scripts.SAVING]))
        if inputs is self._repeated and self._later_runs:
            outputs = self._later_runs.pop(0)
        else:
            # A check repeats its run, and all of those share one session, as a user's would.
            times = job.options.repeat if self._repeated is None else 1
            bits = [x if is_numpy_native(x.dtype) else x.view(f"u{x.itemsize}") for x in inputs]
            request = {"model": self._model, "settings": self._settings, "raw": raw}
            try:
                outputs, *self._later_runs = self._driver.call(
                    job, "run", stage=RUNTIME, **request, inputs=bits, times=times
                )
            except Unsupported as refusal:
                raise CannotRun(refusal.message) from refusal
            self._repeated = inputs
        if not raw:
            return tuple(outputs)
        sides = zip(outputs, interface.outputs, raw["outputs"], strict=True)
        return tuple(output.view(p.dtype) if size else output for output, p, size in sides)

    def run_time(self, interface: Interface, inputs: Arrays) -> Meter:
        lines = self._ready_to_run(_raw_types(interface), *self._one_thread())
        return self._meter([*lines, *measuring.RUN_TIME], inputs, method=measuring.TIMED)

    def compile_time(self) -> Meter:
        making = f"run = lambda: {scripts.session(self._settings)}"
        lines = [*self._configuring, *self._one_thread(), making, *measuring.RUN_TIME]
        return self._meter(lines, method=f"{measuring.TIMED}, of making the session")

    def size(self) -> Meter:
        lines = [*self._configuring, measuring.SAVE, scripts.session(self._settings)]
        method = "bytes of the optimised model"
        return self._meter([*lines, *measuring.SIZE], method=method, is_exact=True)

    def memory(self, interface: Interface, inputs: Arrays) -> Meter:
        if not Path(measuring.PEAK_RESET).exists():
            raise Unsupported("peak memory is measured only on Linux")
        lines = self._ready_to_run(_raw_types(interface), *self._one_thread(), *measuring.NO_POOLS)
        return self._meter(
            [*lines, *measuring.MEMORY],
            inputs,
            method="peak resident memory that a run adds, without the arena",
            resolution=measuring.MEMORY_RESOLUTION,
        )

    def _one_thread(self) -> list[str]:
        is_chosen = "intra_op_num_threads" in self._settings["attributes"]
        return [] if is_chosen else ["options.intra_op_num_threads = 1"]

    def _ready_to_run(self, raw: dict[str, Any], *options: str) -> list[str]:
        making = f"session = {scripts.session(self._settings)}"
        return [*self._configuring, *options, making, *scripts.feeding(raw)]

    def _meter(self, lines: list[str], inputs: Arrays = (), **description: Any) -> Meter:
        """Return a meter that has the worker run the very script that is recorded."""
        job = self._job
        for index, array in enumerate(inputs):
            (job.folder / f"input_{index}.npy").write_bytes(npy_bytes(array))
        job.record(scripts.command([*lines, "print(figure)"]))
        request = {"stage": RUNTIME, "folder": job.folder, "script": "\n".join(lines)}
        return Meter(lambda: float(self._driver.call(job, "measure", **request)), **description)


def _raw_types(interface: Interface) -> dict[str, Any]:
    """Return the types that numpy lacks, whose values must be passed as their bits."""
    for parameter in (*interface.inputs, *interface.outputs):
        is_unknown_tensor = parameter.shape is not None and not parameter.sequence
        if parameter.dtype is None and (parameter in interface.inputs or is_unknown_tensor):
            raise CannotRun(f"{parameter.name} has a type that the kit cannot pass")

    def is_raw(dtype: DType | None) -> bool:
        return dtype is not None and not is_numpy_native(dtype)

    if not any(is_raw(each.dtype) for each in (*interface.inputs, *interface.outputs)):
        return {}
    from onnx.helper import np_dtype_to_tensor_dtype

    return {
        "inputs": {
            p.name: int(np_dtype_to_tensor_dtype(p.dtype))
            for p in interface.inputs
            if p.dtype is not None and is_raw(p.dtype)
        },
        "outputs": [
            p.dtype.itemsize if p.dtype is not None and is_raw(p.dtype) else 0
            for p in interface.outputs
        ],
    }
