"""What the kit needs to know of printed IR in order to find, count, compare and colour it."""

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass

NEVER = "(?!)"


@dataclass(frozen=True)
class Language:
    """The text form of an IR. Each pattern is a regular expression, in which `^` starts a line."""

    name: str = "text"
    suffix: str = ".txt"  # of a file that holds a snapshot
    op: str = NEVER  # its group is the name of an op
    program: str = NEVER  # found in a program, and not in the logs and commands around one
    dump_banner: str = NEVER  # the line that a compiler prints above each dump
    weights: tuple[str, ...] = ()  # the group of each is a constant that is too long to show
    value_name: str = NEVER  # a name that passes renumber, which a diff therefore hides
    function_start: str = NEVER  # labels of blocks are reused from here on
    lexer: str | None = None  # the class that Pygments colours it with, as `module:name`

    @property
    def fence(self) -> str:
        """The word that opens a block of it in Markdown."""
        return self.name if self.lexer else "text"

    def count_ops(self, text: str) -> Counter[str]:
        return Counter(re.findall(self.op, text, re.M))

    def op_names(self, text: str, without: Collection[str] = ()) -> set[str]:
        """Return the ops in the text, but for those whose name after its last dot is `without`."""
        return {name for name in self.count_ops(text) if name.rpartition(".")[2] not in without}


PLAIN_TEXT = Language()
