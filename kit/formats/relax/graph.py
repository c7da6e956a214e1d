"""A Relax function as a graph, for reducing.

It works on TVM's printing of the module, which has one op in each binding, and each one's type.
"""

import ast
import copy
import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby

from kit.core.errors import Unsupported
from kit.core.graph import Cut, Node, smaller_sizes, trimmed
from kit.core.python_syntax import parse_module
from kit.core.values.arrays import Array, Arrays
from kit.formats.relax.bindings import Binding, Body, renamed
from kit.formats.relax.script import PRINTED_NAME, Surroundings
from kit.formats.relax.spelling import is_kernel, names_in, quote_sizes

_TAKES_INDICES = re.compile(r"take|gather|scatter|index|one_hot")


class RelaxGraph:
    def __init__(self, printed: str, function: str, script: Surroundings | None) -> None:
        *self._constants, module = parse_module(printed).body
        assert isinstance(module, ast.ClassDef)
        self._module, self._script = module, script or Surroundings([], [])
        self._functions = {f.name: f for f in module.body if isinstance(f, ast.FunctionDef)}
        self._entry = self._functions[function]
        if is_kernel(self._entry):
            raise Unsupported("a TIR function cannot be taken apart")
        self._body = body = Body(self._entry)
        self.inputs: Sequence[str] = [parameter.arg for parameter in self._entry.args.args]
        self.outputs: Sequence[str] = body.results
        self.nodes: Sequence[Node] = [
            Node(each.label, each.operands, (each.name,)) for each in body.bindings
        ]
        constants = {each.name for each in body.bindings if not each.operands}
        self.tensors: Mapping[str, str] = {
            name: spelled
            for name, declared in body.types.items()
            if (spelled := ast.unparse(declared)).startswith("R.Tensor(") and name not in constants
        }

    def extract(self, cut: Cut, recorded: Mapping[str, Array]) -> tuple[bytes, Sequence[str]]:
        entry, inputs = self._part(cut)
        return self._source(entry), inputs

    def variations(self, inputs: Arrays | None) -> Iterator[tuple[bytes, Arrays | None]]:
        """TVM infers the types inside, so only the shapes that are written out have to change."""
        whole, _ = self._part(Cut(range(len(self.nodes)), self.inputs, self.outputs))
        if _callees(whole) or _TAKES_INDICES.search(ast.unparse(whole)):
            return  # nothing would notice an index going out of bounds
        given = {size for array in inputs or () for size in array.shape}
        for size, new in smaller_sizes(given | {_size(each) for each in _sizes(whole)}):
            entry = copy.deepcopy(whole)
            for each in _sizes(entry):
                each.value = new if each.value == size else each.value
            yield self._source(entry), inputs and tuple(trimmed(a, size, new) for a in inputs)

    def _part(self, cut: Cut) -> tuple[ast.FunctionDef, list[str]]:
        body, entry = self._body, copy.copy(self._entry)
        # Weights are the parameters after the first `num_input`.
        count = body.attributes.get("num_input")
        weights = self.inputs[ast.literal_eval(count) :] if count else ()
        inputs = sorted(cut.inputs, key=lambda name: name in weights)
        attributes = dict(body.attributes)
        if count:
            attributes["num_input"] = ast.Constant(len(set(inputs) - set(weights)))

        outputs = [cut.aliases.get(name, name) for name in cut.outputs]
        statements = _statements([body.bindings[i] for i in cut.nodes], outputs, cut.aliases)
        used = {name for statement in statements for name in names_in(statement)}
        start = [f"{size} = T.{dtype}()" for size, dtype in body.sizes.items() if size in used]
        if attributes:
            listed = ", ".join(f"{key!r}: {ast.unparse(each)}" for key, each in attributes.items())
            start.insert(0, f"R.func_attr({{{listed}}})")
        if "cls" in used:
            start.append(f"cls = {PRINTED_NAME}")
        entry.body = [*_parsed(*start), *statements, *_parsed(f"return {', '.join(outputs)}")]
        entry.args, entry.returns = copy.copy(entry.args), None
        entry.args.args = [ast.arg(name, copy.deepcopy(body.types[name])) for name in inputs]
        quote_sizes(entry, list(body.sizes))
        return entry, inputs

    def _source(self, entry: ast.FunctionDef) -> bytes:
        """The module with this entry point, and without what that does not use."""
        kept, pending = {entry.name: entry}, _callees(entry)
        while pending:
            if (name := pending.pop()) not in kept:
                kept[name] = self._functions[name]
                pending |= _callees(kept[name])
        module = copy.copy(self._module)
        module.body = [each for each in module.body if not isinstance(each, ast.FunctionDef)]
        module.body += [kept[name] for name in self._functions if name in kept]
        used = set(names_in(module))
        constants = [c for c in self._constants if used & set(names_in(c)[:1])]
        imports = [c for c in self._constants if constants and isinstance(c, ast.Import)]
        body = [*imports, *self._script.before, *constants, module, *self._script.after]
        text = ast.unparse(ast.fix_missing_locations(ast.Module(body, [])))
        return f"{text}\n".encode()


def _statements(
    bindings: list[Binding], outputs: list[str], aliases: Mapping[str, str]
) -> list[ast.stmt]:
    """Return the bindings as statements, in the dataflow blocks that they came from."""
    statements: list[ast.stmt] = []
    for block, group in groupby(bindings, lambda each: each.block):
        inside = list(group)
        copies = [renamed(each.statement, aliases) for each in inside]
        if block is None:
            statements += copies
            continue
        outside = (name for each in bindings if each.block != block for name in each.operands)
        needed = {*outputs, *(aliases.get(name, name) for name in outside)}
        leaving = ", ".join(each.name for each in inside if each.name in needed)
        (dataflow,) = _parsed(f"with R.dataflow(): R.output({leaving})")
        assert isinstance(dataflow, ast.With)
        dataflow.body[:0] = copies
        statements.append(dataflow)
    return statements


def _parsed(*lines: str) -> list[ast.stmt]:
    return parse_module("\n".join(lines)).body


def _callees(function: ast.FunctionDef) -> set[str]:
    attributes = (node for node in ast.walk(function) if isinstance(node, ast.Attribute))
    return {each.attr for each in attributes if ast.unparse(each.value) in ("cls", PRINTED_NAME)}


def _sizes(function: ast.FunctionDef) -> Iterator[ast.Constant]:
    for node in ast.walk(function):
        match node:
            case ast.Call(ast.Attribute(attr="Tensor" | "shape"), [shape, *_]):
                sizes = (e for e in getattr(shape, "elts", ()) if isinstance(e, ast.Constant))
                yield from (size for size in sizes if isinstance(size.value, int))


def _size(constant: ast.Constant) -> int:
    return int(ast.literal_eval(constant))
