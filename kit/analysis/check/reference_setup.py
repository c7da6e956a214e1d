"""Read `reference`: a toolchain, options for the toolchain under test, or both."""

import shlex
from typing import Any

from kit.compilers.registry import DEFAULT_TOOLCHAIN, all_backends, compilers, configure, select_one
from kit.core.errors import KitError
from kit.core.options import LIST_OPTIONS, OPT_LEVELS, Options, command_line_name, option_names
from kit.core.setup import Setup

REFERENCE_SECONDS = 120
_JUDGING_OPTIONS = ("rtol", "atol", "repeat", "timeout", "memory")


def reference_setup(reference: str, setup: Setup) -> Setup:
    """Return the setup that `--reference` names.

    With a toolchain, other options have their defaults. Without, they are as in `setup`.
    """
    limits = reference_limits(setup.options).as_keywords()
    judging = {name: Options.model_fields[name].default for name in _JUDGING_OPTIONS}
    return changed_by(reference, setup).with_options(**{**judging, **limits})


def changed_by(words: str, setup: Setup) -> Setup:
    """The setup that a toolchain's name, options as the command takes them, or both stand for."""
    name, changes = _read(words)
    options: dict[str, Any] = {}
    if not name:
        options = setup.options.as_keywords()
        if changes.get("backend", setup.backend) != setup.backend:
            options.pop("target", None)  # these were spelled for the other backend
            options.pop("flags", None)
        changes["flags"] = [*_not_replaced(options.get("flags", ()), changes), *changes["flags"]]
    options |= changes
    toolchain = select_one(name) if name else setup.toolchain
    return configure(toolchain, options.pop("backend", None), options, setup.cache)


def reference_limits(options: Options) -> Options:
    """Return the limits for a reference.

    A short timeout is meant for the compiler under test, not for the reference.
    """
    return options.limits.changed(timeout=max(options.timeout, float(REFERENCE_SECONDS)))


def _read(reference: str) -> tuple[str | None, dict[str, Any]]:
    """The toolchain, if it names one, and the options."""
    if "@" in reference.partition(" ")[0] and " -" not in reference and "=" not in reference:
        return reference, {}  # a build's path may have spaces
    try:
        words = iter(shlex.split(reference))
    except ValueError as error:
        raise KitError(f"The reference cannot be read: {error}. Check its quotes.") from error
    by_spelling = {
        spelling: name
        for name in option_names()
        for spelling in (name, command_line_name(name), command_line_name(name).lstrip("-"))
    }
    toolchain, options = None, dict[str, Any](flags=[])
    for word in words:
        key, equals, value = word.partition("=")
        if name := by_spelling.get(key):
            value = value if equals else next(words, "")
            options[name] = [*options.get(name, ()), value] if name in LIST_OPTIONS else value
        elif word in all_backends():
            options["backend"] = word
        elif word.lstrip("-") in OPT_LEVELS:
            options["opt_level"] = word
        elif word.startswith("-"):
            options["flags"].append(word)
        elif toolchain is None and word.partition("@")[0].lower() in compilers():
            toolchain = word
        else:
            raise KitError(
                f"{word!r} in the reference names no known compiler or option. Write it like "
                f"{DEFAULT_TOOLCHAIN}, '--opt-level=O0' or '{DEFAULT_TOOLCHAIN} --opt-level=O0'."
            )
    return toolchain, options


def _not_replaced(flags: tuple[str, ...], changes: dict[str, Any]) -> list[str]:
    names = {flag.partition("=")[0] for flag in changes["flags"]}
    return [flag for flag in flags if flag.partition("=")[0] not in names]
