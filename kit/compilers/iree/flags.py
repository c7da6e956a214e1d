"""Spell options as flags for one build, and read what raw flags ask for."""

import re
from collections.abc import Callable, Sequence

import numpy as np

from kit.compilers.iree import releases
from kit.core.options import COMPILERS_OWN_TARGET, Options
from kit.core.values.arrays import DType

# As in `hip`, `a=hip[0]`, `hip,local` or `#hal.device.target<"hip", ...>`; the first choice counts.
_DEVICE_KIND = re.compile(r'(?:[\w.$-]+=)?(?:#hal\.device\.\w+<")?([\w-]*)')
_LOCAL = "local"


def flag_name(flag: str) -> str:
    return flag.lstrip("-").partition("=")[0]


def flag_values(flags: Sequence[str]) -> dict[str, str]:
    """Each flag's last value, by name."""
    parts = (flag.lstrip("-").partition("=") for flag in flags)
    return {name: value if equals else "true" for name, equals, value in parts}


def devices_in(flags: Sequence[str]) -> list[str | None]:
    """The backend of each device that the flags ask for; None for one that the kit lacks."""
    device_flag, legacy_flag, local_flag = releases.BACKEND_SELECTORS
    local = (_kinds(flags, local_flag) or [releases.DEFAULT_BACKEND])[0]
    kinds = _kinds(flags, device_flag) or _kinds(flags, legacy_flag)[:1]
    if not kinds and _kinds(flags, local_flag):
        kinds = [_LOCAL]
    return [backend_called(local if kind == _LOCAL else kind) for kind in kinds]


def backend_in(flags: Sequence[str]) -> str | None:
    """That of the first device. A bare `local` device leaves the choice open."""
    device_flag, legacy_flag, local_flag = releases.BACKEND_SELECTORS
    if set(_kinds(flags, device_flag)) == {_LOCAL} and not _kinds(flags, local_flag):
        return next(map(backend_called, _kinds(flags, legacy_flag)), None)
    return next(iter(devices_in(flags)), None)


def why_not_runnable(flags: Sequence[str]) -> str | None:
    """Return why these flags make no module that iree-run-module can run here, if they do not."""
    given = flag_values(flags)
    for name, usual in releases.RUNNABLE_WITH.items():
        if given.get(name, usual) != usual:
            return f"--{name}={given[name]} makes no module to run"
    if None in devices_in(flags):
        return "the flags choose a device that the kit cannot run"
    return None


def compile_flags(
    options: Options, knows: Callable[[str], bool], note: Callable[[str], None]
) -> list[str]:
    """The portable options as this build spells them, then the raw flags, which take priority."""
    given = flag_values(options.flags)
    backend = releases.backend_of(options)
    flags = [] if _chooses_its_backend(options.flags) else list(backend.selectors)

    def add(option: str, spellings: Sequence[str], value: str, surely_known: bool = False) -> None:
        if overriding := given.keys() & set(spellings):
            if option and given[min(overriding)] != value:
                note(f"{option} was dropped: the flag --{min(overriding)} takes priority")
        elif name := next((name for name in spellings if surely_known or knows(name)), None):
            flags.append(f"--{name}={value}")
        else:
            note(f"{option} was dropped: this release has no such option for {options.backend}")

    if target := _target(options):
        # Asking a build for its flags costs a process, which the usual request can do without.
        has_one_spelling = len(backend.target_flags) == 1
        label = f"target {target}" if options.target else ""
        add(label, backend.target_flags, target, has_one_spelling)
    if options.opt_level:
        add(f"opt level {options.opt_level}", [releases.OPT_LEVEL], options.opt_level)
    if options.chosen("data_tiling") == "off":
        add("data tiling off", [releases.ANY_DATA_TILING], "false")
    elif options.chosen("data_tiling") == "early":
        add("early data tiling", releases.EARLY_DATA_TILING, "true")
    elif options.chosen("data_tiling") == "late":
        add("data tiling off", [releases.ANY_DATA_TILING], "false")
        add("late data tiling", releases.LATE_DATA_TILING, "true")
    return [flag for flag in flags if flag_name(flag) not in given] + list(options.flags)


def converted_type(dtype: DType, flags: Sequence[str]) -> DType:
    """The element type that stands for `dtype` in a module compiled with these flags."""
    given = flag_values(flags)
    for flag, (source, target, default) in releases.TYPE_CONVERSIONS.items():
        if dtype.name == source and given.get(flag, str(default)).lower() in ("true", "1"):
            dtype = np.dtype(target)
    return dtype


def _target(options: Options) -> str | None:
    if options.target:
        return None if options.target == COMPILERS_OWN_TARGET else options.target
    # IREE refuses a default CPU of `host` beside another triple or a list of features.
    cpu_flags = {"iree-llvmcpu-target-triple", "iree-llvmcpu-target-cpu-features"}
    if options.backend == "llvm-cpu" and cpu_flags & flag_values(options.flags).keys():
        return None
    return releases.backend_of(options).default_target


def _chooses_its_backend(flags: Sequence[str]) -> bool:
    device_flag, legacy_flag, _ = releases.BACKEND_SELECTORS
    kinds = _kinds(flags, device_flag)
    return bool(_kinds(flags, legacy_flag)) or (bool(kinds) and _LOCAL not in kinds[:1])


def _kinds(flags: Sequence[str], name: str) -> list[str]:
    values = (flag.partition("=")[2] for flag in flags if flag_name(flag) == name)
    return [found[1] for value in values if (found := _DEVICE_KIND.match(value))]


def backend_called(name: str) -> str | None:
    backends = releases.BACKENDS.items()
    return next((key for key, each in backends if name in (key, *each.other_names)), None)
