"""Set up jaxlib's bindings, which register no dialect by themselves. Importing jax is slow."""

import contextlib
import importlib
from typing import Any

_NATIVE = "jaxlib.mlir._mlir_libs"
_BYTECODE = b"ML\xefR"


def native(name: str) -> Any:
    return importlib.import_module(f"{_NATIVE}.{name}")


def translations() -> Any:
    """XLA's functions that convert between forms of a module."""
    return importlib.import_module("jaxlib.xla_client")._xla.mlir  # noqa: SLF001


def register(ir: Any, context: Any) -> None:
    """Register those of jaxlib's dialects that this release has."""
    for name in ("_jax_mlir_ext", "register_jax_dialects"):
        with contextlib.suppress(ImportError):
            registry = ir.DialectRegistry()
            native(name).register_dialects(registry)
            context.append_dialect_registry(registry)
    context.load_all_available_dialects()
    for name in ("_stablehlo", "_chlo", "_sdy"):
        with contextlib.suppress(ImportError):
            native(name).register_dialect(context)
    native("_mlirHlo").register_mhlo_dialect(context)
    translations()


def without_vhlo(source: bytes) -> bytes:
    """A portable artifact, or its text, as StableHLO."""
    if not source.startswith(_BYTECODE) and b"vhlo.func" not in source:
        return source
    try:
        plain = translations().deserialize_portable_artifact(source)
    except Exception as error:
        raise ValueError("it may have been serialised for a newer StableHLO") from error
    return plain if isinstance(plain, bytes) else str(plain).encode()
