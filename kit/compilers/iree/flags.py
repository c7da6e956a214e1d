"""Spell a config as flags for one build."""

import re
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from kit.compilers.iree import releases
from kit.core.options import Config
from kit.core.values.arrays import DType

_F64_INTERFACE = re.compile(rb"func\.func (?:public )?@[^{]*!torch\.v?tensor<\[[^\]]*\], ?f64>")


def flag_values(flags: Sequence[str]) -> dict[str, str]:
    """Each flag's last value, by name."""
    parts = (flag.lstrip("-").partition("=") for flag in flags)
    return {name: value if equals else "true" for name, equals, value in parts}


def backend_in(flags: Sequence[str]) -> str | None:
    given = flag_values(flags)
    # A device may be numbered, as in hip[0].
    chosen = {given.get(name, "").partition("[")[0] for name in releases.BACKEND_SELECTORS}
    named = (n for n, backend in releases.BACKENDS.items() if chosen & {n, *backend.other_names})
    return next(named, None)


def why_not_runnable(flags: Sequence[str]) -> str | None:
    """Raw flags can ask for something other than a module that iree-run-module loads."""
    given = flag_values(flags)
    for name, usual in releases.RUNNABLE_WITH.items():
        if given.get(name, usual) != usual:
            return f"--{name}={given[name]} makes no module to run"
    if _names_a_device(given) and not backend_in(flags):
        return "the flags choose a device that the kit cannot run"
    return None


def _names_a_device(given: Mapping[str, str]) -> bool:
    device, backends, _ = releases.BACKEND_SELECTORS
    return backends in given or given.get(device, "local") != "local"


def compile_flags(
    config: Config, knows: Callable[[str], bool], note: Callable[[str], None]
) -> list[str]:
    """The portable options as this build spells them, then the raw flags, which take priority."""
    given = flag_values(config.flags)
    backend = releases.BACKENDS[config.backend]
    flags = [] if _names_a_device(given) else list(backend.selectors)

    def add(option: str, spellings: Sequence[str], value: str, sure: bool = False) -> None:
        name = next((name for name in spellings if sure or knows(name)), None)
        if given.keys() & set(spellings):
            return
        if name:
            flags.append(f"--{name}={value}")
        else:
            note(f"{option} was dropped: this release has no such option for {config.backend}")

    # IREE refuses a default CPU of `host` beside another triple or a list of features.
    own_cpu = given.keys() & {"iree-llvmcpu-target-triple", "iree-llvmcpu-target-cpu-features"}
    default = None if own_cpu and config.backend == "llvm-cpu" else backend.default_target
    if target := config.target or default:
        # Asking a build for its flags costs a process, which the usual request can do without.
        add(f"target {target}", backend.target_flags, target, sure=len(backend.target_flags) == 1)
    if config.opt_level:
        add(f"opt level {config.opt_level}", [releases.OPT_LEVEL], config.opt_level)
    if config.data_tiling in ("off", "late"):
        add("data tiling off", [releases.ANY_DATA_TILING], "false")
    if config.data_tiling in ("early", "late"):
        early = config.data_tiling == "early"
        spellings = releases.EARLY_DATA_TILING if early else releases.LATE_DATA_TILING
        add(f"{config.data_tiling} data tiling", spellings, "true")
    return [flag for flag in flags if not flag_values([flag]).keys() & given] + list(config.flags)


def demotion_breaks_interface(mlir: bytes, flags: Sequence[str]) -> bool:
    """The torch front end goes on calling a demoted tensor f64, so its bytes are misread."""
    double = np.dtype("float64")
    return converted_type(double, flags) != double and bool(_F64_INTERFACE.search(mlir))


def converted_type(dtype: DType, flags: Sequence[str]) -> DType:
    """The element type that stands for `dtype` in a module compiled with these flags."""
    given = flag_values(flags)
    for flag, (source, target, default) in releases.TYPE_CONVERSIONS.items():
        if dtype.name == source and given.get(flag, str(default)).lower() in ("true", "1"):
            dtype = np.dtype(target)
    return dtype
