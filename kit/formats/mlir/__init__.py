"""MLIR, as text or bytecode. Only a compiler's own bindings can parse it; see `bindings.py`."""

from pathlib import Path

from kit.core.format import Format
from kit.ir.ops import op_names

BYTECODE_MAGIC = b"ML\xefR"
_STRUCTURAL_OPS = {"module", "func", "return", "yield"}


class MlirFormat(Format):
    name = "mlir"
    suffixes = (".mlir",)
    hunted_suffixes = (".mlir", ".mlirbc")
    text_suffix = ".mlir"
    language = "mlir"

    def read_binary(self, data: bytes, path: Path) -> bytes | None:
        return None if self.is_text(data) else data

    def is_text(self, source: bytes) -> bool:
        return not source.startswith(BYTECODE_MAGIC)

    def outline(self, source: bytes) -> str:
        return source.decode() if self.is_text(source) else f"// MLIR bytecode, {len(source)} bytes"

    def op_names(self, source: bytes) -> set[str]:
        return op_names(self.outline(source), self.language, without=_STRUCTURAL_OPS)
