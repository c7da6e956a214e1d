"""Spell a config as settings for TVM, which has a pass context and no command line."""

from typing import Any

from kit.execution.job import Job

DEFAULT_OPT_LEVEL = 2  # TVM's own


def settings_for(job: Job) -> dict[str, Any]:
    config = job.config
    if config.data_tiling not in ("default", "off"):
        job.note(f"{config.data_tiling} data tiling was dropped: TVM has no such option")
    options: dict[str, Any] = {}
    context = {
        "opt_level": int(config.opt_level[1]) if config.opt_level else DEFAULT_OPT_LEVEL,
        "config": options,
    }
    disabled, pipelines = [], []
    for flag in config.flags:
        name, equals, value = flag.lstrip("-").partition("=")
        if name == "disabled-pass":
            disabled += value.split(",")
        elif name == "pipeline":
            pipelines.append(value)
        else:
            options[name] = _typed(value) if equals else True
    return {
        "context": {**context, "disabled_pass": disabled},
        "pipelines": pipelines,
        "cpu": config.target,
    }


def _typed(value: str) -> bool | int | str:
    if value.lower() in ("true", "false"):
        return value.lower() == "true"
    return int(value) if value.removeprefix("-").isdecimal() else value
