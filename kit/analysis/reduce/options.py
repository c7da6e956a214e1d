"""The setups with fewer options that reduce and blame try."""

from collections.abc import Iterator

from kit.compilers.registry import compiler_of
from kit.core.options import as_arguments, choices
from kit.core.setup import Setup


def with_one_dropped(setup: Setup) -> dict[str, Setup]:
    """The setup without each flag or option, by how the command line spells that.

    Flags that name a target stay: without them the result would depend on the machine.
    """
    options = setup.options
    fewer = {flag: _without(setup, [flag]) for flag in _droppable_flags(setup)}
    for name, value in options.as_keywords().items():
        if name in ("opt_level", *choices()):
            [spelled] = as_arguments({name: value})
            fewer[spelled] = setup.with_options(**{name: None})
    return fewer


def with_fewer_options(setup: Setup) -> Iterator[Setup]:
    """Yield the setup without all its flags, then without each flag or option, then each pass."""
    options = setup.options
    if len(droppable := _droppable_flags(setup)) > 1:
        yield _without(setup, droppable)
    yield from with_one_dropped(setup).values()
    if len(options.passes) > 1:
        for index in range(len(options.passes)):
            yield setup.with_options(passes=options.passes[:index] + options.passes[index + 1 :])


def _droppable_flags(setup: Setup) -> list[str]:
    compiler = compiler_of(setup.toolchain)
    return [flag for flag in setup.options.flags if not compiler.names_a_target(flag)]


def _without(setup: Setup, flags: list[str]) -> Setup:
    return setup.with_options(flags=tuple(f for f in setup.options.flags if f not in flags))
