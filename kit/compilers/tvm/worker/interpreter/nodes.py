"""Read IR nodes alike on every release."""

import re
from typing import Any

from .memory import Unknown

_VECTOR = re.compile(r"(.*?)(?:x(\d+))?")
_OLDER_KINDS = {
    "SBlockRealize": "BlockRealize",
    "TensorLoad": "BufferLoad",
    "GenericConst": "Constant",
    "LShift": "shift_left",
    "RShift": "shift_right",
    "BitwiseAnd": "bitwise_and",
    "BitwiseOr": "bitwise_or",
    "BitwiseXor": "bitwise_xor",
    "BitwiseNot": "bitwise_not",
    "SizeVar": "Var",
    "DataflowVar": "Var",
}


def kind_of(node: Any) -> str:
    name = type(node).__name__
    return _OLDER_KINDS.get(name, name)


def element_of(node: Any) -> tuple[str, int]:
    """The element type of an expression or a buffer, and its number of lanes."""
    described = node.ty if hasattr(node, "ty") else node
    if kind_of(described) == "PointerType":
        return "handle", 1
    while not isinstance(described, str) and hasattr(described, "dtype"):
        described = described.dtype
    parts = _VECTOR.fullmatch(str(described))
    assert parts
    return parts[1], int(parts[2] or 1)


def layout_of(buffer: Any) -> Any:
    """What has the `shape`, `strides` and `elem_offset`. From 0.26 a buffer is a typed variable."""
    return buffer.ty if kind_of(buffer) == "Var" else buffer


def data_key(buffer: Any) -> int:
    """Under which key a buffer's address is kept. A variable's key is its hash, an address."""
    return hash(buffer if kind_of(buffer) == "Var" else buffer.data)


def op_name(call: Any) -> str:
    """Return the name of the called op, without its package."""
    if kind_of(call.op) != "Op":
        raise Unknown("one kernel calls another")
    return str(call.op.name).partition(".")[2]
