"""From toolchain names to compilers."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from kit.compilers.iree import IREE
from kit.compilers.iree.build import locate
from kit.compilers.iree.commands import parse_command
from kit.compilers.protocol import Compiler, Family
from kit.compilers.tvm import TVM
from kit.core.errors import KitError
from kit.core.options import Config, Options
from kit.core.toolchain import Toolchain, parse_toolchains

FAMILIES: dict[str, Family] = {family.name: family for family in (IREE, TVM)}
DEFAULT_TOOLCHAIN = "iree@local"
DEFAULT_BACKEND = "llvm-cpu"


def select(names: str | Iterable[str]) -> list[Toolchain]:
    releases = {name: family.releases for name, family in FAMILIES.items()}
    listed = [names] if isinstance(names, str) else list(names)
    if not listed:
        raise KitError(f"No toolchain was named. Try {DEFAULT_TOOLCHAIN}.")
    return list(dict.fromkeys(t for name in listed for t in parse_toolchains(name, releases)))


def select_one(name: str) -> Toolchain:
    toolchains = select(name)
    if len(toolchains) > 1:
        raise KitError(
            f"{name!r} names {len(toolchains)} toolchains. "
            f"Name one, such as {toolchains[-1]}, or use sweep."
        )
    return toolchains[0]


def configure(toolchain: Toolchain, backend: str, options: Options) -> Config:
    """The config for a request. Raw flags that choose a backend replace the default one."""
    backend, options = with_command(backend, options)
    config = Config.of(backend, options)
    chosen = FAMILIES[toolchain.compiler].backend_in(config.flags) or backend
    if backend not in (chosen, DEFAULT_BACKEND):
        raise KitError(
            f"The flags choose {chosen}, but the backend is {backend}. Drop one of them."
        )
    return replace(config, backend=chosen)


def with_command(backend: str, options: Options) -> tuple[str, Options]:
    """Fill in what a pasted command says. Options that were given by name take priority."""
    if (command := options.get("command")) is None:
        return backend, options
    pasted = parse_command(command, locate(select_one(DEFAULT_TOOLCHAIN)).known_flags)
    named = pasted.pop("backend", backend)
    if backend not in (named, DEFAULT_BACKEND):
        pasted.pop("target", None)
    merged: Any = {**pasted, **{k: v for k, v in options.items() if k != "command"}}
    merged["flags"] = [
        *pasted["flags"],
        *Config.of(backend, {"flags": options.get("flags", ())}).flags,
    ]
    return named if backend == DEFAULT_BACKEND else backend, merged


def open_compiler(toolchain: Toolchain) -> Compiler:
    """The build, installed first if need be."""
    return FAMILIES[toolchain.compiler].open(toolchain)
