"""A program: its source, its inputs, and what it should return."""

import hashlib
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self, TypedDict, Unpack

from kit.core import files
from kit.core.display import Displayable
from kit.core.errors import KitError
from kit.core.judging.compare import narrowest
from kit.core.pasted import unwrap
from kit.core.values.arrays import ELEMENT_TYPES, Arrays, DType, as_array, write_npy
from kit.core.values.given import data_set_with_outputs, read_values, stated_tolerance
from kit.core.values.interface import Signature

if TYPE_CHECKING:
    import onnx

_SUFFIXES = {"onnx": ".onnx", "mlir": ".mlir", "relax": ".py"}
RECORDED = "the values recorded for it"  # the origin of a reference that needs no second look
_MLIR_NARROW_FLOAT = re.compile(rb"(?:[\s<,(]|[\d?]x)(bf16|f16|f32)\b")


class ProgramOptions(TypedDict, total=False):
    inputs: Any  # arrays, tensors, lists, numbers, paths or literals; None generates them
    expected: Any
    reference: str | None  # a toolchain to take the expected values from
    function: str | None
    seed: int
    opset: int | None  # ONNX only: convert the model to this opset
    dims: Mapping[str, int] | None  # ONNX only: give these symbolic dimensions a size


@dataclass(frozen=True, eq=False, repr=False)
class Program(Displayable):
    """Make one with `load`, `from_torch`, `from_onnx`, `from_mlir` or `from_relax`."""

    format: str
    source: bytes
    inputs: tuple[Any, ...] | None = None
    expected: tuple[Any, ...] | None = None
    reference: str | None = None
    function: str | None = None
    seed: int = 0
    _origin: str = "the given arrays"
    _slack: Arrays | None = None
    _stated: tuple[float, float] | None = None  # the tolerance that came with `expected`
    _notes: tuple[str, ...] = ()  # what was done to the source, for every outcome to say
    _signature: Signature | None = None  # set for IR from which it can no longer be read

    @classmethod
    def load(cls, path: str | os.PathLike[str], **options: Unpack[ProgramOptions]) -> Self:
        """Read an ONNX model (binary or text), MLIR (text or bytecode) or Relax (.py, .relax)."""
        return cls(*files.read_source(Path(path).expanduser())).replace(**options)

    @classmethod
    def from_mlir(cls, text: str, **options: Unpack[ProgramOptions]) -> Self:
        return cls("mlir", files.mlir_source(text)).replace(**options)

    @classmethod
    def from_relax(cls, text: str, **options: Unpack[ProgramOptions]) -> Self:
        """From TVMScript, or Python that builds an IRModule. TVM's process will execute it."""
        return cls("relax", files.relax_source(text)).replace(**options)

    @classmethod
    def from_onnx(cls, model: "onnx.ModelProto | str", **options: Unpack[ProgramOptions]) -> Self:
        """From a model in memory, or ONNX's text syntax."""
        import copy

        from kit.formats.onnx import source as onnx_source

        if isinstance(model, str):
            return cls("onnx", onnx_source.read_text(unwrap(model))).replace(**options)
        return cls("onnx", onnx_source.serialise(copy.deepcopy(model))).replace(**options)

    @classmethod
    def from_torch(
        cls,
        module: Any,
        arguments: Sequence[Any],
        *,
        via: Literal["onnx", "mlir"] = "onnx",
        dynamic_shapes: Any = None,
    ) -> Self:
        """Export a module. PyTorch's own result on `arguments` becomes the reference."""
        if via not in ("onnx", "mlir"):
            raise KitError(f"via must be 'onnx' or 'mlir', not {via!r}.")
        from kit.formats.torch import export as torch_source

        source, inputs, result = torch_source.export(
            module, _listed(arguments), via, dynamic_shapes
        )
        return cls(via, source, inputs, result.outputs, _origin=result.origin, _slack=result.slack)

    def replace(self, **options: Unpack[ProgramOptions]) -> Self:
        """A copy with other options. New inputs drop the expected values of the old ones."""
        if unknown := options.keys() - ProgramOptions.__annotations__:
            known = ", ".join(ProgramOptions.__annotations__)
            raise KitError(f"A program has no option {min(unknown)!r}. Use one of: {known}.")
        changes: dict[str, Any] = dict(options)
        opset, dims = changes.pop("opset", None), changes.pop("dims", None)
        if opset is not None or dims:
            changes.update(self._adapted(opset, dims or {}))
        if options.keys() & {"inputs", "expected"} or options.get("reference"):
            dropped = dict.fromkeys(("expected", "_slack", "_stated"))
            changes = {**dropped, "_origin": Program._origin, **changes}
        onnx_model = self.source if self.format == "onnx" else None
        if (inputs := changes.get("inputs")) is not None:
            if changes["expected"] is None and not changes.get("reference", self.reference):
                changes["expected"] = data_set_with_outputs(inputs)
            changes["inputs"] = read_values(inputs, "input", onnx_model)
            if changes["inputs"] is None:
                changes["expected"] = None
        if changes.get("expected") is not None:
            changes["_stated"] = stated_tolerance(changes["expected"])
            changes["expected"] = read_values(changes["expected"], "output", onnx_model)
        changed = replace(self, **changes)
        if changed.expected is not None and changed.reference:
            raise KitError("Give expected values or a reference toolchain, not both.")
        return changed

    @property
    def text(self) -> str:
        """The source in readable form; for ONNX, without large weights."""
        if self.format == "onnx":
            from kit.formats.onnx import source as onnx_source

            return onnx_source.outline(self.source)
        if self.source.startswith(files.MLIR_BYTECODE):
            return f"// MLIR bytecode, {len(self.source)} bytes"
        return self.source.decode()

    def save(self, folder: str | os.PathLike[str]) -> Path:
        """Write the source and given values under the names that an outcome's commands use."""
        inputs, expected = self._typed_values()
        folder = Path(folder)
        folder.mkdir(parents=True, exist_ok=True)
        for stem, arrays in (("input", inputs), ("expected", expected)):
            for index, array in enumerate(arrays):
                write_npy(folder / f"{stem}_{index}.npy", array)
        (folder / self._filename).write_bytes(self.source)
        return folder / self._filename

    def __repr__(self) -> str:
        return f"<Program: {self.format}, {len(self.source)} bytes>"

    def _typed_values(self) -> tuple[Arrays, Arrays]:
        inputs, expected = self.inputs or (), self.expected or ()
        if all(hasattr(value, "dtype") for value in (*inputs, *expected)):
            return inputs, expected
        if self.format != "onnx":
            raise KitError(
                "Only a compiler can tell what types these values have. Check the program, and "
                "save program.replace(inputs=outcome.inputs, expected=outcome.expected)."
            )
        from kit.formats.onnx.source import signature_of

        signature = signature_of(self.source)
        return inputs and signature.fit_inputs(inputs), expected and signature.fit_expected(
            expected
        )

    def _adapted(self, opset: int | None, dims: Mapping[str, int]) -> dict[str, Any]:
        if self.format != "onnx":
            raise KitError(
                f"Only ONNX has an opset and named dimensions. Edit the {self.format} text."
            )
        from kit.formats.onnx.adapt import adapt

        source, notes = adapt(self.source, opset, dims)
        return {"source": source, "_notes": (*self._notes, *notes)}

    @property
    def _filename(self) -> str:
        return "model" + _SUFFIXES[self.format]

    @property
    def _language(self) -> str:
        """What the compiler's IR for this program is written in."""
        return "python" if self.format == "relax" else "mlir"

    @cached_property
    def _digest(self) -> str:
        digest = hashlib.sha256(self.source)
        digest.update(repr((self.format, self.reference, self.function, self.seed)).encode())
        digest.update(repr((self._origin, self._notes, self._signature, self._stated)).encode())
        for values in (self.inputs, self.expected, self._slack):
            digest.update(b"none" if values is None else b"%d values" % len(values))
            for value in values or ():
                array = as_array(value)
                digest.update(
                    repr(
                        (type(value), getattr(value, "name", ""), array.dtype, array.shape)
                    ).encode()
                )
                digest.update(array.tobytes())
        return digest.hexdigest()

    @cached_property
    def _inner_precision(self) -> DType | None:
        """The narrowest float type that the source converts values to."""
        if self.format == "onnx":
            from kit.formats.onnx import source as onnx_source

            return narrowest(*onnx_source.cast_targets(self.source))
        if self.format == "relax":
            quoted = (
                name for name in ELEMENT_TYPES.values() if f'"{name}"'.encode() in self.source
            )
            return narrowest(*quoted)
        names = set(_MLIR_NARROW_FLOAT.findall(re.sub(rb"//[^\n]*", b"", self.source)))
        return narrowest(*(ELEMENT_TYPES[name.decode()] for name in names))


def _listed(values: Any) -> Sequence[Any]:
    return values if isinstance(values, list | tuple) else (values,)
