"""How to compile, run and judge a program, in words that suit every release."""

import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypedDict

from kit.core.errors import KitError

BACKENDS = ("llvm-cpu", "vmvx", "vulkan", "hip", "cuda")
MODES = ("compile", "passes", "round-trip")
OPT_LEVELS = ("O0", "O1", "O2", "O3")
DATA_TILING = ("default", "off", "early", "late")


class Options(TypedDict, total=False):
    """The keyword arguments that every verb takes beside `on` and `backend`."""

    mode: str
    target: str | None
    opt_level: str | int | None
    data_tiling: str
    flags: Sequence[str]
    passes: Sequence[str]
    finisher: str | None
    rtol: float | None
    atol: float | None
    repeat: int
    timeout: float
    memory: float | None
    command: str | None  # a pasted iree-compile or iree-opt command, to take options from


@dataclass(frozen=True)
class Config:
    backend: str = "llvm-cpu"
    mode: str = "compile"
    target: str | None = None
    opt_level: str | None = None
    data_tiling: str = "default"
    flags: tuple[str, ...] = ()
    passes: tuple[str, ...] = ()
    finisher: str | None = None
    rtol: float | None = None
    atol: float | None = None
    repeat: int = 3
    timeout: float = 120  # seconds for each command
    memory: float | None = None  # GiB for each command; None is half of the machine's

    def __post_init__(self) -> None:
        _require_choice("backend", self.backend, BACKENDS)
        _require_choice("mode", self.mode, MODES)
        _require_choice("data tiling", self.data_tiling, DATA_TILING)
        if self.opt_level is not None:
            _require_choice("opt level", self.opt_level, OPT_LEVELS)
        if (self.mode == "passes") != bool(self.passes) or (self.finisher and not self.passes):
            raise KitError("Mode 'passes' and a list of passes (--pass NAME) go together.")
        if not isinstance(self.repeat, int) or self.repeat < 1:
            raise KitError(f"repeat must be a whole number from 1 up, not {self.repeat!r}.")
        for name in ("timeout", "memory", "rtol", "atol"):
            value, may_be_zero = getattr(self, name), name.endswith("tol")
            if value is None and name != "timeout":
                continue
            if not isinstance(value, int | float) or not (
                0 < value < math.inf or (may_be_zero and value == 0)
            ):
                raise KitError(f"{name} must be a positive number, not {value!r}.")
        for flag in self.flags:
            if not flag.startswith("-"):
                raise KitError(f"{flag!r} is not a flag. Write each as --name or --name=value.")

    @classmethod
    def of(cls, backend: str, options: Options) -> "Config":
        if unknown := options.keys() - Options.__annotations__:
            known = ", ".join(Options.__annotations__)
            raise KitError(f"There is no option {min(unknown)!r}. Use one of: {known}.")
        given: dict[str, Any] = {k: v for k, v in options.items() if k != "command"}
        for name in ("flags", "passes"):
            values = given.get(name) or ()
            given[name] = (values,) if isinstance(values, str) else tuple(values)
        if given["passes"]:
            given.setdefault("mode", "passes")
        if given.get("opt_level") is not None:
            given["opt_level"] = "O" + str(given["opt_level"]).lstrip("-Oo")
        config = cls(backend, **given)
        return replace(config, timeout=float(config.timeout))  # 5 and 5.0 share a cache key

    def as_options(self) -> dict[str, Any]:
        """The backend, and the keyword arguments that differ from the defaults."""
        changed = {k: v for k, v in vars(self).items() if k == "backend" or v != getattr(Config, k)}
        return {name: list(v) if isinstance(v, tuple) else v for name, v in changed.items()}

    def named_files(self) -> list[str]:
        """The files that the flags name, such as a tuning spec."""
        return [name for flag in self.flags if os.path.isfile(name := _value(flag))]

    def with_files(self, moved: Mapping[str, str]) -> "Config":
        flags = (
            f.replace(f"={_value(f)}", f"={moved.get(_value(f), _value(f))}", 1) for f in self.flags
        )
        return replace(self, flags=tuple(flags))

    def for_finisher(self) -> "Config":
        """Raw flags are spelled for the release that ran the passes, so they stay with it."""
        return replace(self, flags=())


def _value(flag: str) -> str:
    return flag.partition("=")[2].partition("@")[0]


def _require_choice(what: str, value: str, choices: Sequence[str]) -> None:
    if value not in choices:
        raise KitError(f"{value!r} is not a known {what}. Use one of: {', '.join(choices)}.")
