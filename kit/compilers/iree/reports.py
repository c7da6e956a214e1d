"""Find IREE's commands in an issue's text, and in a lit test's RUN lines."""

import re
import shlex
from pathlib import Path

_TOOL = r"(?:\S*[/\\])?iree-(?:compile|opt|run-\w+|benchmark-module|check-module|import-onnx)"
# A prompt, a variable or a wrapper may come first. Prose that names a tool has no flag after it.
_COMMAND = re.compile(
    rf"^[ \t]*(?:(?:\S*[$%>#]|\(\S+\)|\w+=\S*|time|sudo|&&|\|)[ \t]+)*{_TOOL}(?:\.exe)?[ \t]+"
    r"(?=(?:.*[ \t])?(?:['\"]?--?[A-Za-z]|@\w|[\\^`]$|\$))"
    r"(?:.*[\\^`][ \t]*\n)*.*(?:\n[ \t]*--\w.*)*",
    re.M,
)
_ASSIGNMENT = re.compile(
    r"""^[ \t]*(?:\$ +)?(?:export +)?[A-Z_]+=(?:"[^"]*"|'[^']*'|\([^)]*\)|\S*)[ \t]*$""", re.M
)
# Prose and output stand beside commands, so only a prompt or a well-known name tells another.
_OTHER_COMMAND = re.compile(
    rf"^[ \t]*(?:\$ +|(?=(?:python3?|pip3?|uv|git|cmake|ninja|wget|curl|unzip|tar|sed|cp|mv|bash)"
    rf" |\./|[a-z]+(?:-[a-z]+)+ -))(?!.*{_TOOL})([\w./-]+)(?: |$)",
    re.M,
)
_CRASHED_COMMAND = re.compile(rf"Program arguments: ({_TOOL} .*)")
_RUN_LINE = re.compile(r"^[ \t]*//[ \t]*RUN:(.*)", re.M)
_COMMENT = re.compile(r"^[ \t]*//(.*)", re.M)


def commands_in(report: str, source: str, folder: Path) -> str:
    """The report's own, or else those in the program's comments, or else those of a stack dump."""
    comments = "\n".join(_COMMENT.findall(source)) if "iree-" in source else ""
    return (
        _typed_commands(report)
        or _run_lines(source, folder)
        or _typed_commands(comments)
        or "\n".join(_CRASHED_COMMAND.findall(report))
    )


def _typed_commands(text: str) -> str:
    if not (commands := list(_COMMAND.finditer(text))):
        return ""
    in_order = sorted([*commands, *_ASSIGNMENT.finditer(text)], key=lambda found: found.start())
    others = [found[1] for found in _OTHER_COMMAND.finditer(text)]  # by name, for a note
    return "\n".join([*(found[0].strip() for found in in_order), *others])


def _run_lines(source: str, folder: Path) -> str:
    # As in lit itself, a folder whose name needs quotes cannot be put into a command.
    here = str(folder) if shlex.quote(str(folder)) == str(folder) else "."
    substitutions = {"%s": "model.mlir", "%t": "scratch", "%S": here, "%p": here, "%%": "%"}
    lines = "\n".join(line.strip() for line in _RUN_LINE.findall(source))
    lines = re.sub(r"%[stSp%]", lambda found: substitutions[found[0]], lines)
    return re.sub(r"(?m)^\((.*)\)", r"\1", re.sub(r"\\\n", " ", lines))
