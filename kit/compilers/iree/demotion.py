"""IREE narrows f64 to f32 unless it is told not to, and other types if it is told to."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from kit.compilers.iree.flags import converted_type, flag_values
from kit.compilers.iree.releases import DEMOTE_F64, TYPE_CONVERSIONS
from kit.compilers.pasted_commands import Reproducer
from kit.core.program import Program
from kit.core.values.arrays import element_name
from kit.ir.trace import Trace

KEEP_F64, DEMOTE = f"--{DEMOTE_F64}=false", f"--{DEMOTE_F64}=true"
NARROWED = np.dtype("float32")
_F64 = np.dtype("float64")
_STRING_OR_COMMENT = re.compile(rb'"[^"\n]*"|//[^\n]*')
_TORCH_INTERFACE = re.compile(rb"func\.func (?:public )?@[^{]*!torch\.v?tensor<\[[^\]]*\], ?f64>")
# Many f32 programs have f64 attributes, and PyTorch's numbers are f64 tensors of rank 0.
_F64_VALUE = re.compile(
    rb"[x<]f64[>,]|[^\[]\], ?f64>|\bto f64\b|%[\w.$-]+ ?: f64\b|-> \(?f64\b|!vhlo\.f64_"
)
_DEMOTING_PASS = re.compile(r"demote-?f64", re.I)


def is_on(flags: Sequence[str]) -> bool:
    return converted_type(_F64, flags) != _F64


def computes_in_f64(mlir: bytes) -> bool:
    if b"f64" not in mlir:
        return False
    return breaks_interface(mlir) or bool(_F64_VALUE.search(_STRING_OR_COMMENT.sub(b"", mlir)))


def breaks_interface(mlir: bytes) -> bool:
    """Whether the torch front end would go on calling a demoted tensor f64, and misread it."""
    return bool(_TORCH_INTERFACE.search(mlir))


def flags_of(trace: Trace) -> tuple[str, ...]:
    """Return the flag with which a trace's snapshots keep its precision, which late ones hide."""
    if not len(trace) or not computes_in_f64(trace[0].text.encode()):
        return ()
    return (DEMOTE if any(_DEMOTING_PASS.search(each.name) for each in trace) else KEEP_F64,)


def for_narrowed_values(found: Reproducer, program: Program, flags: Sequence[str]) -> Reproducer:
    """Take a run command's values for the program's own types, where the flags convert those.

    Whoever runs a demoted module must write f32 for its f64, and has so chosen the demotion.
    """
    given = {value.dtype for value in (*found.inputs, *found.expected) if hasattr(value, "dtype")}
    sources = (np.dtype(source) for source, _, _ in TYPE_CONVERSIONS.values())
    signatures = " ".join(re.findall(r"\.func (?!private)[^{]*", program.text))
    converted = {
        converted_type(dtype, flags): dtype
        for dtype in sources
        if dtype not in given and re.search(rf"(?<!b){element_name(dtype)}\b", signatures)
    }
    if not converted.keys() & given:
        return found

    def untyped(value: Any) -> Any:
        return value.tolist() if getattr(value, "dtype", None) in converted else value

    command = found.compile_command
    if _F64 in converted.values() and DEMOTE_F64 not in flag_values(flags):
        command = f"{command} {DEMOTE}"
    return replace(
        found,
        compile_command=command,
        inputs=tuple(map(untyped, found.inputs)),
        expected=tuple(map(untyped, found.expected)),
        assertions=tuple(replace(each, value=untyped(each.value)) for each in found.assertions),
    )
