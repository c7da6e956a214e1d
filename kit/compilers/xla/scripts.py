"""The plain Python that does what the worker does, for an outcome's commands."""

from dataclasses import dataclass

from kit.compilers.measuring import REPETITION_SECONDS, REPETITIONS
from kit.core.values.arrays import Arrays, is_numpy_native

_EXECUTE = "executable.execute_sharded({}).disassemble_into_single_device_arrays()"
_ONE_CORE = ["import os, time", "os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})"]


@dataclass(frozen=True)
class Script:
    """Each method gives a whole command."""

    filename: str
    flags: str
    has_jax: bool
    loads: bool  # whether the release compiles with `compile_and_load`
    calls_lapack: bool

    def compiling(self) -> list[str]:
        return self._command([])

    def running(self, inputs: Arrays) -> list[str]:
        return self._command(
            [
                f"inputs = {self._placed(inputs)}",
                f"outputs = {_EXECUTE.format('inputs')}",
                "for index, [output] in enumerate(outputs):",
                '    numpy.save(f"output_{index}.npy", numpy.asarray(output))',
                "    print(output)",
            ]
        )

    def timing_a_run(self, inputs: Arrays) -> list[str]:
        steps = [
            "def call():",
            f"    inputs = {self._placed(inputs)}",
            "    started = time.process_time()",
            f"    for [output] in {_EXECUTE.format('inputs')}:",
            "        output.block_until_ready()",
            "    return time.process_time() - started",
            "def repetition():",
            "    spent, calls = 0, 0",
            f"    while spent < {REPETITION_SECONDS}:",
            "        spent, calls = spent + call(), calls + 1",
            "    return spent / calls",
            "call()",
            f"print(min(repetition() for _ in range({REPETITIONS})))",
        ]
        return self._command(steps, _ONE_CORE)

    def timing_a_compilation(self) -> list[str]:
        steps = [
            "started = time.process_time()",
            self._compile(),
            "print(time.process_time() - started)",
        ]
        return self._command(steps, _ONE_CORE)

    def sizing(self) -> list[str]:
        return self._command(["print(len(client.serialize_executable(executable)))"])

    def counting_buffers(self) -> list[str]:
        sizes = "s.argument_size_in_bytes + s.output_size_in_bytes + s.temp_size_in_bytes"
        steps = [
            "s = executable.get_compiled_memory_stats()",
            f"print({sizes} - s.alias_size_in_bytes)",
        ]
        return self._command(steps)

    def _command(self, steps: list[str], first: list[str] | None = None) -> list[str]:
        lines = [*(first or ()), "import ml_dtypes, numpy", "from jaxlib import xla_client as xla"]
        if self.has_jax:
            lines += [
                "import jax",
                'jax.config.update("jax_enable_x64", True)',
                'client = jax.devices("cpu")[0].client',
            ]
        else:
            lines.append("client = xla.make_cpu_client()")
        if self.calls_lapack:
            lines += ["from jaxlib.cpu import _lapack", "_lapack.initialize()"]
        lines += ["device = client.devices()[0]", f'source = open("{self.filename}", "rb").read()']
        script = "\n".join([*lines, self._compile(), *steps])
        return [*(["env", f"XLA_FLAGS={self.flags}"] if self.flags else []), "python", "-c", script]

    def _compile(self) -> str:
        call = (
            "compile_and_load(source, xla.DeviceList((device,))" if self.loads else "compile(source"
        )
        return f"executable = client.{call}, xla.CompileOptions())"

    def _placed(self, inputs: Arrays) -> str:
        put = "jax.device_put" if self.has_jax else "client.buffer_from_pyval"
        loads = []
        for index, array in enumerate(inputs):
            # A .npy file holds a type that numpy lacks as raw elements.
            view = "" if is_numpy_native(array.dtype) else f".view(ml_dtypes.{array.dtype.name})"
            loads.append(f'{put}(numpy.load("input_{index}.npy"){view}, device)')
        return f"[{', '.join(loads)}]"
