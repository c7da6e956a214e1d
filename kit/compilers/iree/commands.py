"""Read a pasted iree-compile or iree-opt command. It is parsed, and never given to a shell."""

import re
import shlex
from collections.abc import Collection, Iterator
from itertools import dropwhile, takewhile
from typing import Any

from kit.compilers.iree import releases
from kit.compilers.iree.flags import backend_in, flag_values
from kit.core.errors import KitError

_TOOL = re.compile(r"(?:.*[/\\])?(iree-(?:compile|opt))(?:\.exe)?")
_TYPOGRAPHY = str.maketrans("\u201c\u201d\u2018\u2019\u00a0", "\"\"'' ")
_SOURCE = re.compile(r"-|.*\.(?:mlir|mlirbc|txt)|.*[$`].*")
# A line that starts with neither a flag nor the source is the tool's output, or another command.
_QUOTED_OR_LAST_LINE_END = re.compile(r"""("[^"]*"|'[^']*')|\n(?=\s*[^-\s"'])(?!\s*\S+\.mlir\s)""")
# What to print and where to stop are the kit's to decide.
_OWN = re.compile(r"o|compile-to|output-format|split-input-file|mlir-.*|debug.*|.*dump.*|verify-.*")
_SWITCHES = re.compile(
    r"split-input-file|mlir-(?:disable|print-(?!ir-(?:after|before|tree-dir)$)).*"
)


def parse_command(text: str, compile_flags: Collection[str]) -> dict[str, Any]:
    """Options for `check`. Flags whose spelling varies by release become portable options."""
    tool, words = _words(text)
    flags = [flag for flag in _flags(words) if not _OWN.fullmatch(_name(flag))]
    for flag in flags:
        if re.search(r"\$[\w({]|`", flag):
            raise KitError(f"{flag} needs a shell to expand it. Write its value in the command.")
    if tool == "iree-compile":
        return _portable(flags)
    passes = [_as_pass(flag) for flag in flags if _name(flag) not in compile_flags]
    if not passes:
        raise KitError("This iree-opt command names no pass. Add one, or use --mode round-trip.")
    return {"passes": passes, "flags": [flag for flag in flags if _name(flag) in compile_flags]}


def _words(text: str) -> tuple[str, list[str]]:
    text = re.sub(r"^\s*```.*$", "", text.removeprefix("\ufeff").translate(_TYPOGRAPHY), flags=re.M)
    text = re.sub(r"(?:\\|(?<=\s)[\^`])[ \t]*\r?\n", " ", text)  # continuations, in any shell
    text = re.sub(r"(?<=\s)[\u2013\u2014](?=\w)", "--", text)  # an editor's idea of two hyphens
    text = _QUOTED_OR_LAST_LINE_END.sub(lambda found: found[1] or " ;\n", text)
    lexer = shlex.shlex(re.sub(r"\s[12]>", " >", text), posix=True, punctuation_chars="|&;<>")
    lexer.whitespace_split, lexer.commenters = True, ""
    try:
        rest = list(dropwhile(lambda word: not _TOOL.fullmatch(word), lexer))
    except ValueError as error:
        raise KitError(f"The command cannot be read: {error}. Check its quotes.") from error
    if not rest:
        raise KitError("The command has no iree-compile or iree-opt in it. Paste it whole.")
    arguments = takewhile(lambda w: not re.fullmatch(r"[|&;<>]+|#.*|iree-[a-z-]+", w), rest[1:])
    return _TOOL.sub(r"\1", rest[0]), list(arguments)


def _flags(words: list[str]) -> Iterator[str]:
    """Each flag as --name or --name=value, though its value may have been a word of its own."""
    for word, following in zip(words, [*words[1:], "-"], strict=False):
        if word.startswith("-") and word.strip("-"):
            flag = "--" + word.lstrip("-")
            separate = not following.startswith("-") and not _SOURCE.fullmatch(following)
            takes_it = separate and "=" not in flag and not _SWITCHES.fullmatch(_name(flag))
            yield f"{flag}={following}" if takes_it else flag


def _name(flag: str) -> str:
    return flag.removeprefix("--").partition("=")[0]


def _as_pass(flag: str) -> str:
    name, _, value = flag.removeprefix("--").partition("=")
    if name in ("pass-pipeline", "p"):
        return re.sub(r"\s*([(),])\s*", r"\1", value.strip())
    return f"{name}{{{value}}}" if value else name


def _portable(flags: list[str]) -> dict[str, Any]:
    given, options = flag_values(flags), {}
    taken: set[str] = set()
    if backend := backend_in(flags):
        options["backend"] = backend
        taken.update(releases.BACKEND_SELECTORS)
    for name in releases.BACKENDS[backend or "llvm-cpu"].target_flags:
        if name in given:
            options["target"] = given[name]
            taken.add(name)
    if given.get(releases.OPT_LEVEL):
        options["opt_level"] = given[releases.OPT_LEVEL]
        taken.add(releases.OPT_LEVEL)
    paths = {"early": releases.EARLY_DATA_TILING[:1], "late": releases.LATE_DATA_TILING}
    for path, names in paths.items():
        if any(given.get(name) in ("true", "1") for name in names):
            options["data_tiling"] = path
            taken.update({*names, releases.ANY_DATA_TILING})
    return {**options, "flags": [flag for flag in flags if _name(flag) not in taken]}
