"""The plain Python that does what the worker does, for an outcome's commands."""

from collections.abc import Sequence
from dataclasses import dataclass

from kit.compilers.measuring import REPETITION_SECONDS, REPETITIONS
from kit.compilers.python_scripts import load_expression
from kit.core.values.arrays import Arrays

_EXECUTE = "executable.execute_sharded({}).disassemble_into_single_device_arrays()"
COMPILE = "executable = compile_source(source)"
# For both of jaxlib's interfaces, since the script may be tried on another release.
_COMPILE_SOURCE = """\
def compile_source(source):
    if hasattr(client, "compile_and_load"):
        return client.compile_and_load(source, xla.DeviceList((device,)), xla.CompileOptions())
    return client.compile(source, xla.CompileOptions())"""
_ONE_CORE = ["import os, time", "os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})"]


@dataclass(frozen=True)
class Script:
    """A method gives a whole command, unless its name says that it gives lines."""

    filename: str
    flags: str
    has_jax: bool
    calls_lapack: bool

    def compiling(self) -> list[str]:
        return self._command([])

    def running(self, inputs: Arrays) -> list[str]:
        return self._command(
            [
                *self.execute_lines(_loaded(inputs)),
                "for index, [output] in enumerate(outputs):",
                '    numpy.save(f"output_{index}.npy", numpy.asarray(output))',
                "    print(output)",
            ]
        )

    def timing_a_run(self, inputs: Arrays) -> list[str]:
        steps = [
            "def call():",
            f"    inputs = {self._placed(_loaded(inputs))}",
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
            COMPILE,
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

    def client_lines(self) -> list[str]:
        """Statements that define `client`, `device` and `compile_source`."""
        lines = ["from jaxlib import xla_client as xla"]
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
        return [*lines, "device = client.devices()[0]", _COMPILE_SOURCE]

    def execute_lines(self, arrays: Sequence[str]) -> list[str]:
        """Statements that define `outputs`, given an expression for each input."""
        return [f"inputs = {self._placed(arrays)}", f"outputs = {_EXECUTE.format('inputs')}"]

    def _command(self, steps: list[str], first: Sequence[str] = ()) -> list[str]:
        reading = f'source = open("{self.filename}", "rb").read()'
        start = [*first, "import ml_dtypes, numpy", *self.client_lines(), reading]
        script = "\n".join([*start, COMPILE, *steps])
        return [*(["env", f"XLA_FLAGS={self.flags}"] if self.flags else []), "python", "-c", script]

    def _placed(self, arrays: Sequence[str]) -> str:
        put = "jax.device_put" if self.has_jax else "client.buffer_from_pyval"
        return f"[{', '.join(f'{put}({each}, device)' for each in arrays)}]"


def _loaded(inputs: Arrays) -> list[str]:
    """An expression for each input, which reads its file."""
    return [load_expression(f'"input_{n}.npy"', array) for n, array in enumerate(inputs)]
