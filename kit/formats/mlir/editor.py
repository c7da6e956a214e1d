"""Edits anywhere in an MLIR module, for reducing. `worker/edits.py` makes them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from kit.core.errors import Untested
from kit.core.graph import Edit, EditKind
from kit.formats.mlir.bindings import Bindings


@dataclass(frozen=True)
class MlirEditor:
    bindings: Bindings
    function: str
    runnable: bool
    keep_lines: bool

    def edits(self, source: bytes, kinds: Sequence[EditKind]) -> list[Edit]:
        found = self._call("list_edits", source=source, kinds=kinds) or ()
        return [Edit(EditKind(kind), *rest) for kind, *rest in found]

    def edited(self, source: bytes, edits: Sequence[Edit]) -> bytes | None:
        details = [(edit.place, edit.detail) for edit in edits]
        text = self._call(
            "make_edits", source=source, kind=edits[0].kind, edits=details, lines=self.keep_lines
        )
        return text.encode() if text else None

    def _call(self, function: str, **arguments: Any) -> Any:
        try:
            return self.bindings.call(
                function, name=self.function, runnable=self.runnable, **arguments
            )
        except Untested:  # the verifier refuses many edits
            return None
