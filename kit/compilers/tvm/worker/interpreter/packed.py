"""How a kernel takes its arguments after MakePackedAPI, from 0.25."""

from collections.abc import Callable
from typing import Any

from .memory import Pointer, Tensor, Unknown

# The fields of `tvm_struct_get`, and the codes in them, as tvm-ffi and DLPack number them.
_DATA, _SHAPE, _STRIDES, _RANK, _CODE, _BITS, _LANES, _OFFSET, _DEVICE_ID, _DEVICE = range(1, 11)
_TYPE_INDEX, _VALUE, _ELEMENT = 13, 15, 17
_INT, _FLOAT, _TENSOR_POINTER = 1, 3, 7
_CPU = 1
_CODES = {"int": 0, "uint": 1, "float": 2, "bfloat": 4, "bool": 6}


def _field(struct: Any, index: int, field: int) -> Any:
    if isinstance(struct, list) and field == _TYPE_INDEX:
        return {Tensor: _TENSOR_POINTER, int: _INT}.get(type(struct[index]), _FLOAT)
    if (type(struct), field) in ((list, _VALUE), (tuple, _ELEMENT)):
        return struct[index]
    if not isinstance(struct, Tensor):
        raise Unknown("it has no rule for this way of passing arguments")
    if field == _CODE:
        if (code := _CODES.get(struct.dtype.name.rstrip("0123456789"))) is None:
            raise Unknown(f"it has no rule for passing {struct.dtype}")
        return code
    return {
        _DATA: struct.pointer,
        _SHAPE: struct.shape,
        _STRIDES: None,  # which means that the tensor is compact
        _RANK: len(struct.shape),
        _BITS: 8 * struct.dtype.itemsize,
        _LANES: 1,
        _OFFSET: 0,
        _DEVICE_ID: 0,
        _DEVICE: _CPU,
    }[field]


BUILTINS: dict[str, Callable[..., Any]] = {
    "tvm_struct_get": _field,
    "isnullptr": lambda pointer: int(pointer is None),
    "handle_add_byte_offset": Pointer.moved,
    "TVMBackendFreeWorkspace": lambda *arguments: 0,
}
