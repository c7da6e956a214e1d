"""What the plain Python scripts in several compilers' commands share."""

from kit.core.values.arrays import Array, is_numpy_native


def load_expression(path: str, array: Array) -> str:
    """An expression that reads `array` back from its .npy file. `path` is an expression too."""
    # A .npy file holds a type that numpy lacks as raw elements.
    view = "" if is_numpy_native(array.dtype) else f".view(ml_dtypes.{array.dtype.name})"
    return f"numpy.load({path}){view}"
