"""Split pasted terminal text into commands. It is only parsed, and never given to a shell."""

import re
import shlex
from collections.abc import Iterator

from kit.core.errors import KitError

_TYPOGRAPHY = str.maketrans("\u201c\u201d\u2018\u2019\u00a0", "\"\"'' ")
# A line that starts with neither a flag, a variable nor a source is output, or another command.
_QUOTED_OR_LAST_LINE_END = re.compile(
    r"""("[^"]*"|'[^']*')|\n(?=\s*(?:[^-\s"'$]|\$\s))(?!\s*\S+\.[a-z]+\s+(?:-|\Z))"""
)
_SEPARATOR = re.compile(r"[|&;]+")
_REDIRECTION = re.compile(r"&?[<>]+&?")
_ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)=(.*)", re.S)
_VARIABLE = re.compile(r"\$\{(\w+)(?:\[[@*]\])?\}|\$(\w+)")
UNEXPANDED = re.compile(r"\$[\w({]|`")


def split_commands(text: str) -> list[list[str]]:
    """Each command's words, without prompts, comments and redirections.

    A variable is expanded if the text itself sets it. Any other is left as it stands.
    """
    variables: dict[str, str] = {}
    commands = []
    for words in _word_lists(text):
        while words and words[0] in ("$", "%", "export"):
            words = words[1:]
        while words and (assignment := _ASSIGNMENT.fullmatch(words[0])):
            variables[assignment[1]] = " ".join(_expanded(assignment[2], variables))
            words = words[1:]
        if words:
            commands.append([part for word in words for part in _expanded(word, variables)])
    return commands


def _word_lists(text: str) -> Iterator[list[str]]:
    lexer = shlex.shlex(_as_typed(text), posix=True, punctuation_chars="|&;<>")
    lexer.whitespace_split, lexer.commenters = True, ""
    try:
        tokens = iter(list(lexer))
    except ValueError as error:
        raise KitError(f"The command cannot be read: {error}. Check its quotes.") from error
    words: list[str] = []
    for token in tokens:
        if _SEPARATOR.fullmatch(token):
            yield words
            words = []
        elif not _REDIRECTION.fullmatch(token):
            words.append(token)
        elif (target := next(tokens, "")).startswith("-"):
            words.append(target)  # that was a prompt, and no redirection
    yield words


def _as_typed(text: str) -> str:
    """Undo what terminals, editors and Markdown do to a command."""
    text = text.removeprefix("\ufeff").translate(_TYPOGRAPHY).replace("\r\n", "\n")
    # A shell's second prompt, PowerShell's, or a quotation in Markdown.
    text = re.sub(r"^[ \t]*(?:>+[ \t]+)+|^PS [^>\n]*> ", "", text, flags=re.M)
    text = re.sub(r"^\s*```.*$", "", text, flags=re.M)
    text = re.sub(r"""("[^"\n]*"|'[^'\n]*')|(?<=[ \t])#[ \t].*""", lambda m: m[1] or "", text)
    text = re.sub(r"^[ \t]*#[ \t]*(?:-.*)\n", "", text, flags=re.M)  # a flag that is commented out
    text = re.sub(r"(?:\\|(?<=\s)[\^`])[ \t]*\n", " ", text)  # continuations, in any shell
    text = re.sub(r"(?<=\s)[\u2013\u2014](?=\w)", "--", text)  # an editor's idea of two hyphens
    text = re.sub(r"\b(\w+)=\((.*?)\)(?=\s|$)", _array_as_string, text, flags=re.S)
    text = _QUOTED_OR_LAST_LINE_END.sub(lambda found: found[1] or " ;\n", text)
    return re.sub(r"\s[12]>", " >", text)


def _array_as_string(assignment: re.Match[str]) -> str:
    if not assignment[2].lstrip().lstrip("\"'").startswith("-"):
        return assignment[0]
    return f"{assignment[1]}={shlex.quote(assignment[2].replace(chr(34), ''))}"


def _expanded(word: str, variables: dict[str, str]) -> list[str]:
    """A word that is only a variable becomes that variable's words, as in a shell."""
    whole = _VARIABLE.fullmatch(word)
    if whole and (name := whole[1] or whole[2]) in variables:
        return variables[name].split()
    return [_VARIABLE.sub(lambda found: variables.get(found[1] or found[2], found[0]), word)]
