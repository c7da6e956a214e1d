"""Find the single flags and options without which a bug goes away."""

from dataclasses import replace
from functools import partial

from kit.analysis.check.bug import Bug
from kit.compilers.registry import compiler_of
from kit.core.options import Options, as_arguments
from kit.core.setup import Setup
from kit.execution.parallel import gather

_OPTIONS = ("opt_level", "data_tiling")


def cures(bug: Bug) -> dict[str, Setup]:
    """By what is dropped, as the command line spells it: the setup that is then free of the bug."""
    setup, compiler = bug.setup, compiler_of(bug.setup.toolchain)
    options = setup.options
    fewer = {
        flag: setup.with_options(flags=tuple(other for other in options.flags if other != flag))
        for flag in options.flags
        if not compiler.names_a_target(flag)
    }
    for name, value in options.as_keywords().items():
        if name in _OPTIONS:
            [spelled] = as_arguments({name: value})
            fewer[spelled] = setup.with_options(**{name: Options.model_fields[name].default})
    probes = gather([partial(bug.probe, setup=each) for each in fewer.values()])
    return {
        dropped: replace(each, difference=f"{dropped} dropped")
        for (dropped, each), probe in zip(fewer.items(), probes, strict=True)
        if probe.is_no
    }
