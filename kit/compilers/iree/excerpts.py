"""MLIR that was cut from a larger compilation, as bug reports often have it."""

import re

from kit.core.errors import KitError
from kit.formats.mlir import BYTECODE_MAGIC

_TOP_LEVEL_OP = re.compile(rb"^ {0,2}\"?(hal\.executable|func\.func|util\.func)[ \"]", re.M)


def is_lone_executable(source: bytes) -> bool:
    """Compiled as a program, it would be dropped as unused, and every release would pass."""
    if source.startswith(BYTECODE_MAGIC) or b"hal.executable" not in source:
        return False
    return set(_TOP_LEVEL_OP.findall(source)) == {b"hal.executable"}


def require_whole(source: bytes) -> None:
    """Refuse what would fail for lack of its context, and so be taken for a compiler's bug."""
    if source.startswith(BYTECODE_MAGIC):
        return
    code = re.sub(rb"(?m)^\s*//.*", b"", source)
    resources = code.partition(b"{-#")[2]
    present = re.findall(rb'[\s{,]"?([^\s":{,]+)"?\s*:\s*"0x', resources)
    if missing := set(re.findall(rb'dense_resource<"?([^\s">]+)"?>', code)).difference(present):
        raise KitError(
            f"The program's weights were elided: dense_resource<{min(missing).decode()}> has no "
            "data. Use a file that has them, or put a constant such as dense<1.0> in their place."
        )
    if b"hal.interface.binding.subspan" in code and not re.search(
        rb"hal\.executable[ .](?!target)", code
    ):
        raise KitError(
            "This is one kernel's function, without its hal.executable. Run passes on it with "
            "`kit trace --pass NAME`, or dump the whole with --iree-hal-dump-executable-sources-to."
        )
