"""Spell options as `XLA_FLAGS`, the one way to set them that every release has."""

import re
from collections.abc import Sequence

from kit.core.errors import UnknownOption
from kit.core.options import COMPILERS_OWN_TARGET, Options

DISABLED_PASSES = "--xla_disable_hlo_passes"
ONLY_PASSES = "--xla_enable_hlo_passes_only"
INSTRUCTION_SET = "--xla_cpu_max_isa"
_FLAG = re.compile(r"""(--\w+)(?:=(["']?)(.*)\2)?""")
_INSTRUCTION_SETS = (
    *("SSE4_2", "AVX", "AVX2", "AVX512", "AVX512_VNNI", "AVX512_BF16", "AMX", "AMX_FP16"),
    *("NEON", "SVE", "SVE2"),
)


def flags_for(options: Options) -> list[str]:
    flags = []
    if options.target not in (None, "host", COMPILERS_OWN_TARGET):
        flags.append(f"{INSTRUCTION_SET}={str(options.target).upper()}")
    if options.opt_level:
        flags.append(f"--xla_backend_optimization_level={options.opt_level[1]}")
    flags += [flag for text in options.flags for flag in _flags_in(text)]
    for name in values_of(INSTRUCTION_SET, flags):
        if name.upper() not in _INSTRUCTION_SETS:  # XLA would ignore it
            raise UnknownOption(
                f"XLA's targets are instruction sets ({', '.join(_INSTRUCTION_SETS)}), not {name}"
            )
    # XLA would keep only the last of several lists.
    if disabled := values_of(DISABLED_PASSES, flags):
        flags = [*without(DISABLED_PASSES, flags), f"{DISABLED_PASSES}={','.join(disabled)}"]
    return flags


def _flags_in(text: str) -> list[str]:
    """Split what may be the whole of a pasted XLA_FLAGS, over several lines."""
    flags = []
    for flag in re.split(r"\s+(?=-)", re.sub(r"\\\r?\n", " ", text).strip()):
        # At a word that is no flag, XLA stops reading in silence.
        if not (found := _FLAG.fullmatch(flag)):
            raise UnknownOption(f"XLA takes each flag as --name or --name=value, not {flag!r}")
        flags.append(found[1] + (f"={found[3]}" if found[3] is not None else ""))
    return flags


def with_passes_disabled(options: Options, names: Sequence[str]) -> Options:
    if not names:
        return options
    return options.changed(flags=(*options.flags, f"{DISABLED_PASSES}={','.join(names)}"))


def values_of(name: str, flags: Sequence[str]) -> list[str]:
    """The items in every use of a flag that takes a list."""
    lists = (flag.partition("=")[2] for flag in flags if flag.partition("=")[0] == name)
    return list(dict.fromkeys(item for each in lists for item in each.split(",") if item))


def without(name: str, flags: Sequence[str]) -> list[str]:
    return [flag for flag in flags if flag.partition("=")[0] != name]


def as_variable(flags: Sequence[str]) -> str:
    """The value of `XLA_FLAGS`, in which a value with a space needs quotes."""
    parts = (flag.partition("=") for flag in flags)
    return " ".join(name + equals + _quoted(value) for name, equals, value in parts)


def _quoted(value: str) -> str:
    if not re.search(r"""[\s"']""", value):
        return value
    return '"' + re.sub(r'["\\]', r"\\\g<0>", value) + '"'


def for_other_devices(flags: Sequence[str]) -> list[str]:
    return [f.partition("=")[0] for f in flags if f.startswith(("--xla_gpu_", "--xla_tpu_"))]
