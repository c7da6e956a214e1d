"""MLIR, as text or bytecode. Only a compiler's own bindings can parse it; see `bindings.py`."""

from pathlib import Path

from kit.core.format import Format
from kit.ir.ops import op_names

BYTECODE_MAGIC = b"ML\xefR"
_STRUCTURAL_OPS = {"module", "func", "return", "yield"}
_LENGTH_BYTES = 4


class MlirFormat(Format):
    name = "mlir"
    suffixes = (".mlir",)
    hunted_suffixes = (".mlir", ".mlirbc")
    text_suffix = ".mlir"
    language = "mlir"

    def read_binary(self, data: bytes, path: Path) -> bytes | None:
        return data if data.startswith(BYTECODE_MAGIC) else _bytecode_inside(data)

    def is_text(self, source: bytes) -> bool:
        return not source.startswith(BYTECODE_MAGIC)

    def outline(self, source: bytes) -> str:
        return source.decode() if self.is_text(source) else f"// MLIR bytecode, {len(source)} bytes"

    def op_names(self, source: bytes) -> set[str]:
        return op_names(self.outline(source), self.language, without=_STRUCTURAL_OPS)


def _bytecode_inside(data: bytes) -> bytes | None:
    """The module in what `jax.export` serialises: a flatbuffer, whose vectors start with a length.

    The last is taken. The function's gradient may be there too, and is written nearer the start.
    """
    root = int.from_bytes(data[:_LENGTH_BYTES], "little")
    if root >= min(len(data), 256) or (start := data.rfind(BYTECODE_MAGIC)) < _LENGTH_BYTES:
        return None
    length = int.from_bytes(data[start - _LENGTH_BYTES : start], "little")
    return data[start : start + length] if start + length <= len(data) else None
