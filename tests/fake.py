"""A format and a compiler that live in this process, so that a search can be driven directly.

A program is a chain of integer ops, such as `inc double neg`. The compiler's bug turns `double neg`
into `double`, and `history` says for each release whether it has it.
"""

from contextlib import contextmanager
from dataclasses import dataclass, field

import numpy as np
import pytest

import kit
from kit import plugin
from kit.compilers import capabilities
from kit.compilers.registry import compilers
from kit.core.format import Format, formats
from kit.core.graph import Node
from kit.core.judging.reference import Reference
from kit.core.progress import reporting_to
from kit.core.values.interface import Interface, Parameter
from kit.ir.trace import Edit, Trace, compress

OPS = {"inc": lambda x: x + 1, "double": lambda x: 2 * x, "neg": lambda x: -x, "nop": lambda x: x}
TRIGGER = "double neg"
PASSES = ("first", "second", "third", "fourth", "fifth")


def evaluate(ops, value):
    values = []
    for op in ops:
        values.append(value := OPS[op](value))
    return values


def parse(source):
    """The ops, and which of their results are outputs; by default the last."""
    ops, _, outputs = source.decode().partition("->")
    ops = [op for op in ops.split() if op in OPS]
    return ops, [int(n) for n in outputs.split()] or [len(ops) - 1]


def program(text):
    return kit.Program("chain", text.encode(), (np.array([1000]),))


class ChainGraph:
    def __init__(self, source):
        self._ops, outputs = parse(source)
        self.nodes = [Node(op, (f"v{n - 1}",), (f"v{n}",)) for n, op in enumerate(self._ops)]
        self.inputs, self.outputs = ["v-1"], [f"v{n}" for n in outputs]
        self.tensors = {f"v{n}": "1xi64" for n in range(-1, len(self._ops))}

    def extract(self, cut, recorded):
        if len(cut.inputs) != 1:
            raise plugin.Untested("a chain has one input")
        ops = " ".join(self._ops[n] for n in cut.nodes)
        outputs = " ".join(str(list(cut.nodes).index(int(name[1:]))) for name in cut.outputs)
        return f"{ops} -> {outputs}".encode(), cut.inputs

    def variations(self, inputs):
        return iter(())


class ChainFormat(Format):
    name = "chain"
    suffixes = hunted_suffixes = (".chain",)
    default_reference = "numpy"

    def interface(self, source, function):
        tensor = Parameter("x", np.dtype("int64"), (1,))
        return Interface("main", (tensor,), (tensor,) * len(parse(source)[1]))

    def reference(self, source, inputs, limits, second_opinion):
        ops, outputs = parse(source)
        values = evaluate(ops, inputs[0])
        right = tuple(values[n] for n in outputs)
        return Reference(right, "numpy", second_opinion=Reference(right, "numpy again"))

    def rounding(self, source, inputs, precision, limits):
        return [None] * len(parse(source)[1])

    def graph(self, source):
        return ChainGraph(source)

    def count_nodes(self, source):
        return len(parse(source)[0])


@dataclass
class FakeModule(plugin.Module):
    source: bytes

    def run(self, interface, inputs):
        ops, outputs = parse(self.source)
        values = evaluate(ops, inputs[0])
        return tuple(values[n] for n in outputs)


@dataclass
class FakeBuild(plugin.Build):
    compiler: "FakeCompiler"
    state: str  # y: it has the bug; n: it has not; ?: it is not to be had; o: another failure

    def identity(self, options):
        return self.state

    def compile(self, program, job):
        self.compiler.compiles += 1
        if self.state == "o":
            raise kit.Failure(kit.Verdict.COMPILE_ERROR, "another failure", "another")
        return FakeModule(self.miscompiled(program.source, job.options.flags))

    def miscompiled(self, source, flags):
        if self.state == "y" and set(self.compiler.needs_flags) <= set(flags):
            return source.replace(TRIGGER.encode(), b"double nop")
        return source


class TracingBuild(FakeBuild, capabilities.Tracing, capabilities.Resuming):
    def trace(self, program, job, complete=False):
        text, edits = program.source, [Edit("input", compress(program.text))]
        for name in PASSES:
            if name == self.compiler.guilty_pass:
                text = self.miscompiled(text, job.options.flags)
            edits.append(Edit(name, compress(f"{name} {text.decode()}")))
        return Trace("fake", "cpu", edits)

    def resumptions(self, ir, trace, retarget):
        if ir.split()[0] in self.compiler.cannot_resume_after:
            return {}
        return {"from the start": capabilities.Resumption("chain", ir)}


@dataclass
class FakeCompiler(plugin.Compiler):
    history: str
    needs_flags: tuple[str, ...] = ()
    guilty_pass: str | None = None  # with one, it can trace and resume
    cannot_resume_after: tuple[str, ...] = ()
    compiles: int = field(default=0, init=False)

    name = package = "fake"
    formats = ("chain",)
    options = ("flags",)

    @property
    def releases(self):
        return [f"{n}.0.0" for n in range(len(self.history))]

    def open(self, toolchain):
        state = self.history[toolchain.version.major]
        if state == "?":
            raise plugin.Untested("it is not to be had")
        return (TracingBuild if self.guilty_pass else FakeBuild)(self, state)


def release(position):
    return f"fake@{position}.0.0" if position >= 0 else None


@contextmanager
def installed(history, **behaviour):
    compiler = FakeCompiler(history, **behaviour)
    with pytest.MonkeyPatch.context() as patch, reporting_to(lambda text: None):
        patch.setitem(compilers(), "fake", compiler)
        patch.setitem(formats(), "chain", ChainFormat())
        yield compiler
