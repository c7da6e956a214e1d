"""An MLIR function as a graph, edited by the release's own bindings."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path

from kit.compilers.iree.build import Build
from kit.compilers.iree.diagnostics import first_error
from kit.compilers.iree.signatures import parameter_of
from kit.core.errors import Untested
from kit.core.graph import Cut, Node, smaller_sizes, trimmed
from kit.core.options import Config
from kit.core.values.arrays import Array, Arrays, is_inexact
from kit.execution.job import Job

_SHAPE = re.compile(rb"(?<=tensor<)(?:\[[\d?, ]*\]|(?:[\d?]+x)+)")
_GENERIC_OP = re.compile(rb'= "\w+\.[\w.]+"\(')


class MlirGraph:
    def __init__(self, build: Build, source: bytes, function: str) -> None:
        self._build, self._source, self._function = build, source, function
        found = json.loads(self._ask(None))
        self.inputs: Sequence[str] = found["inputs"]
        self.outputs: Sequence[str] = found["outputs"]
        self.nodes: Sequence[Node] = [
            Node(label, tuple(inputs), tuple(outputs)) for label, inputs, outputs in found["nodes"]
        ]
        parameters = {name: parameter_of(name, text) for name, text in found["types"].items()}
        # A scalar inside is a size or an index, which means nothing apart from its tensor.
        self.tensors: Mapping[str, str] = {
            name: found["types"][name]
            for name, parameter in parameters.items()
            if parameter.dtype is not None
            and (not parameter.scalar or name in self.outputs or is_inexact(parameter.dtype))
        }

    def extract(self, cut: Cut, recorded: Mapping[str, Array]) -> tuple[bytes, Sequence[str]]:
        return self._ask(cut), cut.inputs

    def variations(self, inputs: Arrays | None) -> Iterator[tuple[bytes, Arrays | None]]:
        """The bindings cannot retype an op, so sizes change in the text; the verifier judges."""
        if any(array.dtype.kind in "iu" for array in inputs or ()):
            return  # they may be indices, and nothing would notice one going out of bounds
        declared = {
            int(n) for shape in _SHAPE.findall(self._source) for n in re.findall(rb"\d+", shape)
        }
        for size, new in smaller_sizes(
            declared | {n for array in inputs or () for n in array.shape}
        ):
            yield (
                _resized(self._source, size, new),
                inputs and tuple(trimmed(a, size, new) for a in inputs),
            )

    def _ask(self, cut: Cut | None) -> bytes:
        with Job(Config()) as job:
            source, result, request = (job.folder / name for name in ("in.mlir", "out", "cut.json"))
            source.write_bytes(self._source)
            command: list[str | Path] = [
                self._build.python,
                "-P",
                Path(__file__).with_name("graph_worker.py"),
            ]
            command += [source, self._function, result]
            if cut:
                # An author writes an op in generic form because its own syntax varies by release.
                generic = bool(_GENERIC_OP.search(self._source))
                request.write_text(json.dumps({**asdict(cut), "generic": generic}))
                command.append(request)
            finished = job.execute(
                "the MLIR bindings", command, environment=self._build.python_environment
            )
            if not finished.ok:
                raise Untested(f"the function cannot be edited: {first_error(finished.stderr)}")
            return result.read_bytes()


def _resized(source: bytes, size: int, new: int) -> bytes:
    extent = re.compile(rb"(?<!\d)%d(?!\d)" % size)
    return _SHAPE.sub(lambda shape: extent.sub(b"%d" % new, shape[0]), source)
