"""Get the program out of text that was copied from a report or a log."""

import re
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from kit.core.errors import KitError
from kit.core.language import Language
from kit.core.python_syntax import parse_module

_FENCE = re.compile(r"^[ \t]*(`{3,}|~{3,})[ \t]*([\w-]*)[^\n]*\n(.*?)(?:^[ \t]*\1|\Z)", re.M | re.S)
_HERE_DOCUMENT = re.compile(r"^.*\bcat\b.*<<-? *(['\"]?)(\w+)\1.*\n((?:.*\n)*?)[ \t]*\2$", re.M)
_INLINE_CODE = re.compile(r"`([^`\n]+)`")
_LOOKS_LIKE_A_LOG = re.compile(r"^\S+:\d+:\d+: (?:error|note):|^Stack dump:|^Traceback \(", re.M)
# A tool with a hyphen in its name and a flag, with the lines that continue it. No IR starts so.
_COMMAND = re.compile(
    r"^[ \t]*(?:\$ +)?(?:[\w.~/-]*/)?[a-z]+(?:-[a-z]+)+ "
    r"(?=(?:.* )?(?:--?[a-z]|\\$))(?:.*\\\n)*.*\n?",
    re.M,
)


@dataclass(frozen=True)
class Context:
    """What came with a program, in which a compiler may find its commands."""

    text: str  # the rest of the report
    folder: Path  # where the files that it names are
    filename: str = ""  # empty for text that was not read from a file
    is_report: bool = False  # the program stood in a code block, with other text around it
    takes_saved_values: bool = False  # it is a file, and the user has chosen no values


@dataclass(frozen=True)
class Pasted:
    program: str
    rest: str = ""
    notes: tuple[str, ...] = ()
    was_in_a_block: bool = False


def take_apart(text: str, languages: Sequence[Language]) -> Pasted:
    """Return the program, without a Markdown fence or a dump's banner, and the text around it."""
    text = re.sub(r"\r\n?", "\n", text.removeprefix("\ufeff"))
    if _is_python(text):  # what looks like a fence or a command is in one of its strings
        return Pasted(text)
    text = text.replace("\u00a0", " ")
    text = re.sub(r"\x1b\[[\d;]*m", "", text)  # a terminal's colours
    blocks = [found[3] for found in _FENCE.finditer(text)] or [text]
    blocks = [inner for block in blocks for inner in _here_documents(block) or [block]]
    banner = _any_of(each.dump_banner for each in languages)
    candidates = _programs_among(blocks, _any_of(each.program for each in languages), banner)
    chosen = candidates[0]
    commands = _COMMAND.findall(chosen)
    rest = "\n".join([_as_plain_text(text.replace(chosen, "\n")), *commands]).strip()

    notes = []
    if len(candidates) > 1:
        # Without a command this is no report, whose reproducer would come first.
        if not _COMMAND.search(rest):
            raise KitError(f"The text has {len(candidates)} code blocks. Keep the one to compile.")
        lines = [str(text.count("\n", 0, text.index(block)) + 1) for block in candidates]
        notes.append(
            f"the code block at line {lines[0]} was taken for the program, and the code at "
            f"line {' and '.join(lines[1:])} was ignored"
        )
    program = _without_banner(_COMMAND.sub("", chosen), banner)
    return Pasted(program, rest, tuple(notes), chosen != text)


def _any_of(patterns: Iterable[str]) -> re.Pattern[str]:
    return re.compile("|".join(patterns), re.M)


def _is_python(text: str) -> bool:
    if not re.search(r"^(?:import|from) ", text, re.M):
        return False
    try:
        with warnings.catch_warnings(action="ignore"):
            parse_module(text)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return False
    return True


def _here_documents(block: str) -> list[str]:
    return [found[3] for found in _HERE_DOCUMENT.finditer(block)]


def _programs_among(
    blocks: list[str], program: re.Pattern[str], banner: re.Pattern[str]
) -> list[str]:
    """Return the blocks most likely to be programs. Logs and dumps only quote one, so come last."""
    programs = [block for block in blocks if program.search(block)] or blocks
    for unlikely in (_LOOKS_LIKE_A_LOG, banner):
        programs = [block for block in programs if not unlikely.search(block)] or programs
    return programs


def _as_plain_text(markdown: str) -> str:
    """Each piece of code starts a line of its own."""
    pieces, position = [], 0
    for fence in _FENCE.finditer(markdown):
        pieces += [_INLINE_CODE.sub(r"\n\1\n", markdown[position : fence.start()]), fence[3]]
        position = fence.end()
    return "\n".join([*pieces, _INLINE_CODE.sub(r"\n\1\n", markdown[position:])])


def _without_banner(text: str, banner: re.Pattern[str]) -> str:
    _, *dumps = banner.split(text)
    if len(dumps) > 1:
        raise KitError(
            f"The text has {len(dumps)} IR dumps. Keep one, from its banner to the next."
        )
    text = dumps[0].removeprefix("\n") if dumps and dumps[0].strip() else text
    if not text.strip():
        raise KitError("The program is empty. Give the text of a function or a module.")
    return text
