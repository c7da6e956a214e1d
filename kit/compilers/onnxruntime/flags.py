"""Spell options as the settings of a session. ONNX Runtime has no command line."""

from collections.abc import Sequence
from typing import TypedDict

from kit.core.options import Options

_LEVELS = {
    "O0": "ORT_DISABLE_ALL",
    "O1": "ORT_ENABLE_BASIC",
    "O2": "ORT_ENABLE_EXTENDED",
    "O3": "ORT_ENABLE_ALL",
}
_LEVEL = "graph_optimization_level"
_DISABLED, _DISABLED_ENTRY = "disabled_optimizers", "optimization.disable_specified_optimizers"


class Settings(TypedDict):
    attributes: dict[str, str]  # of SessionOptions
    entries: dict[str, str]  # for add_session_config_entry
    disabled: list[str]


def settings_for(options: Options) -> Settings:
    settings = Settings(attributes={}, entries={}, disabled=[])
    if options.opt_level:
        settings["attributes"][_LEVEL] = _LEVELS[options.opt_level]
    for flag in options.flags:
        name, equals, value = flag.lstrip("-").partition("=")
        name = name if "." in name else name.replace("-", "_")
        if name in (_DISABLED, _DISABLED_ENTRY):  # old releases ignore the entry
            settings["disabled"] += value.replace(";", " ").replace(",", " ").split()
        else:
            settings["entries" if "." in name else "attributes"][name] = value if equals else "1"
    return settings


def at_highest_level(settings: Settings) -> Settings:
    """Return the settings with which every optimiser runs."""
    attributes = {name: value for name, value in settings["attributes"].items() if name != _LEVEL}
    return Settings(attributes=attributes, entries=settings["entries"], disabled=[])


def with_disabled(options: Options, names: Sequence[str]) -> Options:
    flag = [f"--disabled-optimizers={','.join(names)}"] if names else []
    return options.changed(flags=(*options.flags, *flag))
