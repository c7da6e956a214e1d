"""Take options from a pasted iree-compile or iree-opt command."""

import re
from collections.abc import Callable
from itertools import takewhile
from typing import Any, NamedTuple

from kit.compilers.iree import releases
from kit.compilers.iree.file_flags import touching_files
from kit.compilers.iree.flags import backend_in, devices_in, flag_name, flag_values
from kit.compilers.pasted_commands import PastedCommand
from kit.core.errors import KitError
from kit.core.options import COMPILERS_OWN_TARGET
from kit.core.shell_text import UNEXPANDED, split_commands

_TOOL = re.compile(
    r"(?:.*[/\\])?(iree-(?:compile|opt|run-\w+|(?:benchmark|check)-module|import-onnx)|FileCheck)"
    r"(?:\.exe)?"
)
_ANY_TOOL = re.compile(r"iree-[a-z-]+")
_PROGRAM_NAME = re.compile(r"[a-z./~][\w./~+-]*")  # a line of output seldom starts so
_SOURCE = re.compile(r"-|.*\.(?:mlir|mlirbc|txt)")
_HOLDS_FLAGS = re.compile(r"flag|arg|opt|param|extra|target|backend|device|[@*(`]", re.I)
# What to print and where to stop are the kit's to decide.
_KITS_OWN = re.compile(
    r"compile-to|output-format|split-input-file|mlir-.*|debug.*|.*dump.*|verify-.*"
)
_TAKES_NO_VALUE = re.compile(
    r"split-input-file|verify-diagnostics|mlir-(?:disable|print-(?!ir-(?:after|before|tree-dir)$)).*"
)
IREE_OPTS_OWN = ("allow-unregistered-dialect", "no-implicit-module")


class ToolCall(NamedTuple):
    tool: str
    words: list[str]
    must_fail: bool = False  # as lit's `not` says


def parse_command(
    text: str, is_compile_flag: Callable[[str], bool], backend: str | None = None
) -> PastedCommand | None:
    """Flags whose spelling varies by release become portable options.

    With `backend`, the command's own choice of device and target is dropped if it is another.
    """
    calls = calls_in(text)
    first = next((call for call in calls if call.tool in ("iree-compile", "iree-opt")), None)
    if not first:
        return None
    tool, others = first.tool, [call.tool for call in calls if call is not first]
    notes = [f"only the first command was used, and not the {name} after it" for name in others]
    given, operands = flags_and_operands(first.words)
    _require_no_hidden_flags(operands)
    flags = [flag for flag in given if flag_name(flag) != "o"]
    if ignored := [flag for flag in flags if is_kits_own(flag_name(flag))]:
        notes.append(f"the command's {', '.join(map(flag_name, ignored))} was ignored")
        flags = [flag for flag in flags if flag not in ignored]
    for flag in flags:
        if UNEXPANDED.search(flag):
            raise KitError(f"{flag} needs a shell to expand it. Write its value in the command.")

    if tool == "iree-compile":
        options = _portable(flags, backend, notes)
        return PastedCommand(options, notes, touching_files(options["flags"]))
    names = {flag: flag_name(flag) for flag in flags}
    raw = [flag for flag in flags if names[flag] in IREE_OPTS_OWN or is_compile_flag(names[flag])]
    passes = [_as_pass(flag) for flag in flags if flag not in raw]
    if not passes:
        raise KitError("This iree-opt command names no pass. Add one, or use --mode round-trip.")
    return PastedCommand({"passes": passes, "flags": raw}, notes, touching_files(raw, passes))


def calls_in(text: str) -> list[ToolCall]:
    return [call for words in split_commands(text) if (call := _call_in(words))]


def other_programs_in(text: str) -> list[str]:
    """The first word of each command that calls none of IREE's tools."""
    names = (words[0] for words in split_commands(text) if not _call_in(words))
    return list(dict.fromkeys(name for name in names if _PROGRAM_NAME.fullmatch(name)))


def is_kits_own(name: str) -> bool:
    return bool(_KITS_OWN.fullmatch(name))


def _call_in(words: list[str]) -> ToolCall | None:
    """The tool and its arguments. A prompt or a wrapper, such as `time`, may come before it."""
    for position, word in enumerate(words):
        if tool := _TOOL.fullmatch(word):
            rest = words[position + 1 :]
            arguments = list(takewhile(lambda each: not _ANY_TOOL.fullmatch(each), rest))
            return ToolCall(tool[1], arguments, "not" in words[:position])
    return None


def flags_and_operands(
    words: list[str], takes_any_word: bool = False
) -> tuple[list[str], list[str]]:
    """Each flag as --name or --name=value, though its value may have been a word of its own.

    `takes_any_word` is for a tool without operands, whose values may look like them.
    """
    flags: list[str] = []
    operands: list[str] = []
    awaits_value = False
    for word in words:
        if word.startswith("-") and word.strip("-"):
            flags.append("--" + word.lstrip("-"))
            awaits_value = "=" not in word and not _TAKES_NO_VALUE.fullmatch(flag_name(word))
            continue
        is_operand = _SOURCE.fullmatch(word) or UNEXPANDED.search(word) or word.startswith("@")
        if awaits_value and (flags[-1] == "--o" or takes_any_word or not is_operand):
            flags[-1] += f"={word}"
        else:
            operands.append(word)
        awaits_value = False
    return flags, operands


def _require_no_hidden_flags(operands: list[str]) -> None:
    """Raise `KitError` for a variable or a file that could hold flags. One may be the source."""
    for word in operands:
        if word.startswith("@"):
            raise KitError(
                f"{word} is a file of flags that is not here. Put it beside the program."
            )
        is_hidden = UNEXPANDED.search(word) and not _SOURCE.fullmatch(word)
        if is_hidden and (len(operands) > 1 or _HOLDS_FLAGS.search(word)):
            raise KitError(
                f"{word} needs a shell to expand it, and may hold flags. "
                "Write its value in the command, or paste the line that sets it too."
            )


def _as_pass(flag: str) -> str:
    name, _, value = flag.removeprefix("--").partition("=")
    if name in ("pass-pipeline", "p"):
        return re.sub(r"\s*([(),])\s*", r"\1", value.strip())
    return f"{name}{{{value}}}" if value else name


def _portable(flags: list[str], wanted_backend: str | None, notes: list[str]) -> dict[str, Any]:
    given = flag_values(flags)
    options: dict[str, Any] = {}
    translated: set[str] = set()

    backend = backend_in(flags)
    target_flags = releases.BACKENDS[backend or releases.DEFAULT_BACKEND].target_flags
    if wanted_backend not in (None, backend or releases.DEFAULT_BACKEND):
        translated.update(releases.BACKEND_SELECTORS, target_flags)
        if backend:
            notes.append(f"the command's backend, {backend}, was replaced by {wanted_backend}")
    else:
        if backend and _names_one_plain_device(flags):
            options["backend"] = backend
            translated.update(releases.BACKEND_SELECTORS)
        targets = [given[name] for name in target_flags if name in given]
        options["target"] = targets[-1] if targets else COMPILERS_OWN_TARGET
        translated.update(target_flags)

    if given.get(releases.OPT_LEVEL):
        options["opt_level"] = given[releases.OPT_LEVEL]
        translated.add(releases.OPT_LEVEL)
    paths = {"early": releases.EARLY_DATA_TILING[:1], "late": releases.LATE_DATA_TILING}
    for path, names in paths.items():
        if any(given.get(name) in ("true", "1") for name in names):
            options["data_tiling"] = path
            translated.update({*names, releases.ANY_DATA_TILING})
    return {**options, "flags": [flag for flag in flags if flag_name(flag) not in translated]}


def _names_one_plain_device(flags: list[str]) -> bool:
    """Several devices, or one with a name or a number, stay as the command spells them."""
    selectors = [flag for flag in flags if flag_name(flag) in releases.BACKEND_SELECTORS]
    values = [flag.partition("=")[2] for flag in selectors]
    is_repeated = len({flag_name(flag) for flag in selectors}) < len(set(selectors))
    is_plain = all(re.fullmatch(r"[\w-]+", value) for value in values)
    return is_plain and not is_repeated and len(devices_in(flags)) == 1
