"""The setups with fewer options that a reduction tries."""

from collections.abc import Iterator

from kit.compilers.registry import compiler_of
from kit.core.setup import Setup


def with_fewer_options(setup: Setup) -> Iterator[Setup]:
    """Flags that name a target stay: without them the result would depend on the machine."""
    options, compiler = setup.options, compiler_of(setup.toolchain)
    droppable = [flag for flag in options.flags if not compiler.names_a_target(flag)]
    groups = [[flag] for flag in droppable]
    if len(droppable) > 1:
        groups.insert(0, droppable)
    for dropped in groups:
        yield setup.with_options(flags=tuple(f for f in options.flags if f not in dropped))
    if options.opt_level:
        yield setup.with_options(opt_level=None)
    if options.data_tiling != "default":
        yield setup.with_options(data_tiling="default")
    if len(options.passes) > 1:
        for index in range(len(options.passes)):
            yield setup.with_options(passes=options.passes[:index] + options.passes[index + 1 :])
