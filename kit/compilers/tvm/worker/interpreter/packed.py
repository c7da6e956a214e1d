"""How a kernel takes its arguments after MakePackedAPI."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .memory import Pointer, Tensor, Unknown

# The fields of `tvm_struct_get`, and the codes in them, as tvm-ffi and DLPack number them.
_DATA, _SHAPE, _STRIDES, _RANK, _CODE, _BITS, _LANES, _OFFSET, _DEVICE_ID, _DEVICE = range(1, 11)
_TYPE_INDEX, _ELEMENT = 13, 17
_VALUE = (12, 14, 15)  # in 0.19, in 0.21, and from 0.25
_INT, _FLOAT, _TENSOR_POINTER = 1, 3, 7
_OLD_INT, _OLD_FLOAT = 0, 2
_CPU = 1
_SIZE = np.dtype("int64")
_PARAMETERS_SINCE_FFI = 4
_CODES = {"int": 0, "uint": 1, "float": 2, "bfloat": 4, "bool": 6}


def as_packed(arguments: Sequence[Any], parameters: int) -> list[Any]:
    """Return what a packed function with so many parameters is called with."""
    if parameters == _PARAMETERS_SINCE_FFI:
        return [None, list(arguments), len(arguments), None]
    codes = [{Tensor: _TENSOR_POINTER, int: _OLD_INT}.get(type(x), _OLD_FLOAT) for x in arguments]
    listed = Tensor.of(np.array(codes, "int32")).pointer
    return [list(arguments), listed, len(arguments), None, None, None]


def _field(struct: Any, index: int, field: int) -> Any:
    if isinstance(struct, list) and field == _TYPE_INDEX:
        return {Tensor: _TENSOR_POINTER, int: _INT}.get(type(struct[index]), _FLOAT)
    if isinstance(struct, list) and field in _VALUE:
        return struct[index]
    if isinstance(struct, Pointer) and field == _ELEMENT:
        return struct.moved(index * _SIZE.itemsize).load(_SIZE)
    if not isinstance(struct, Tensor):
        raise Unknown("it has no rule for this way of passing arguments")
    if field == _CODE:
        if (code := _CODES.get(struct.dtype.name.rstrip("0123456789"))) is None:
            raise Unknown(f"it has no rule for passing {struct.dtype}")
        return code
    return {
        _DATA: struct.pointer,
        _SHAPE: Tensor.of(np.array(struct.shape, _SIZE)).pointer,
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
