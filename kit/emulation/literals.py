"""Respell the floating-point constants of LLVM 23 and later for llvmlite's older LLVM.

Newer printers write `f0x3F800000`, `-inf`, `+qnan`, and decimals that are not exact in their type.
"""

import re
import struct

import ml_dtypes
import numpy as np

from kit.emulation.errors import NotEmulatedError

_TYPES = {"half": np.float16, "bfloat": ml_dtypes.bfloat16, "float": np.float32, "double": float}
_TOKEN = re.compile(
    r'"[^"]*"|[%@][-\w$.]+|\b(?P<type>half|bfloat|float|double)\b'
    r"|(?P<literal>f0x[0-9A-F]+|[-+](?:inf|qnan|s?nan\(\w+\))|-?\d+\.\d+(?:e[-+]\d+)?)"
)


def respell_floats(line: str) -> str:
    """Return the line with its float constants in hexadecimal.

    A constant has the floating-point type that was last named on its line.
    """
    kind = None

    def respell(token: re.Match[str]) -> str:
        nonlocal kind
        kind = token["type"] or kind
        return _hexadecimal(token["literal"], kind) if token["literal"] and kind else token[0]

    return _TOKEN.sub(respell, line)


def _hexadecimal(literal: str, kind: str) -> str:
    dtype = np.dtype(_TYPES[kind])
    if literal.endswith(")"):
        raise NotEmulatedError(f"the constant {literal} is not modelled")
    if literal.startswith("f0x"):
        value = np.array(int(literal[3:], 16), f"u{dtype.itemsize}").view(dtype)
    else:
        value = np.array(float(literal.replace("qnan", "nan")), dtype)
    if dtype.itemsize == 2:
        return f"0x{'H' if kind == 'half' else 'R'}{int(value.view(np.uint16)):04X}"
    return "0x" + struct.pack(">d", float(value)).hex().upper()
