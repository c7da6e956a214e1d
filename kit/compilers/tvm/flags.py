"""Spell options as settings for TVM, which has a pass context and no command line."""

from typing import Any

from kit.core.options import COMPILERS_OWN_TARGET, Options

DEFAULT_OPT_LEVEL = 2  # TVM's own


def settings_for(options: Options) -> dict[str, Any]:
    config: dict[str, Any] = {}
    disabled, pipelines = [], []
    for flag in options.flags:
        name, equals, value = flag.lstrip("-").partition("=")
        if name == "disabled-pass":
            disabled += value.split(",")
        elif name == "pipeline":
            pipelines.append(value)
        else:
            config[name] = _typed(value) if equals else True
    level = int(options.opt_level[1]) if options.opt_level else DEFAULT_OPT_LEVEL
    return {
        "context": {"opt_level": level, "config": config, "disabled_pass": disabled},
        "pipelines": pipelines,
        "cpu": None if options.target == COMPILERS_OWN_TARGET else options.target,
    }


def _typed(value: str) -> bool | int | str:
    if value.lower() in ("true", "false"):
        return value.lower() == "true"
    return int(value) if value.removeprefix("-").isdecimal() else value
