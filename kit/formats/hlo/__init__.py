"""HLO, the text in which XLA prints its own IR. It is judged as the StableHLO made from it."""

import functools
import re
from collections.abc import Sequence
from pathlib import Path

from kit.core.disguise import Disguise
from kit.core.errors import Failure
from kit.core.format import Format
from kit.core.judging.reference import NoReference, Reference
from kit.core.judging.rounding import Rounding
from kit.core.language import Language
from kit.core.options import Options
from kit.core.values.arrays import Arrays, DType
from kit.core.values.parameters import ParameterFile
from kit.formats.hlo.optimised import as_input

HLO = Language(
    name="hlo",
    suffix=".hlo",
    op=r"^ *(?:ROOT )?%?[\w.-]+ = .*?[\]})] ([a-z][\w-]*)\(",
    program=r"^\s*HloModule\s",
    value_name=r"%[\w$.-]+",
)
_HEADER = re.compile(r"^\s*(?:HloModule\s|ENTRY\s[^\n]*\{)", re.M)
_STRUCTURAL_OPS = {"parameter", "tuple", "get-tuple-element"}


class HloFormat(Format):
    name = "hlo"
    suffixes = (".hlo",)
    hunted_suffixes = (".hlo",)
    text_suffix = ".hlo"
    language = HLO

    def recognises(self, text: str, path: Path) -> bool:
        return path.suffix == ".hlo" or bool(_HEADER.search(text))

    def disguise(self, source: bytes, parameters: Sequence[ParameterFile]) -> Disguise:
        from kit.formats.hlo.disguise import HloDisguise

        return HloDisguise(source)

    def op_names(self, source: bytes) -> set[str]:
        return HLO.op_names(source.decode(), without=_STRUCTURAL_OPS)

    def reference_name(self, source: bytes) -> str | None:
        return "a StableHLO interpreter"

    def reference(
        self, source: bytes, inputs: Arrays, limits: Options, second_opinion: bool
    ) -> Reference | NoReference:
        from kit.formats.mlir.stablehlo import reference

        try:
            stablehlo = as_stablehlo(source, limits)
            return reference.reference(stablehlo, None, inputs, limits, second_opinion)
        except Failure as failure:
            return reference.without_reference(failure)

    def rounding(
        self, source: bytes, inputs: Arrays, precision: DType | None, limits: Options
    ) -> Sequence[Rounding] | None:
        from kit.formats.mlir.stablehlo import reference

        try:
            return reference.rounding(as_stablehlo(source, limits), None, inputs, precision, limits)
        except Failure:
            return None


@functools.lru_cache(maxsize=2)
def as_stablehlo(source: bytes, limits: Options) -> bytes:
    """Convert HLO with the parser of the reference's jaxlib, and no pass. Raises `Untested`."""
    from kit.formats.mlir.stablehlo import reference

    text: str = reference.bindings(limits).call("from_hlo", text=as_input(source.decode()))
    return text.encode()
