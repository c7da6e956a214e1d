"""What a format must offer so that a program can be sent without its owner's names and weights."""

import itertools
import re
from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Protocol

from kit.core.values.arrays import Array
from kit.core.values.parameters import ParameterFile


@dataclass(frozen=True)
class Disguised:
    source: bytes
    names: Mapping[str, str]  # the neutral name for each of the owner's
    parameters: tuple[ParameterFile, ...] = ()


class Disguise(Protocol):
    """One program, taken apart into its names and its weights."""

    weights: list[Array]
    # Strings that may be the owner's words, or else keywords. Only a compiler can tell.
    doubtful: list[str]

    def apply(self, weights: Mapping[int, Array], keywords: Collection[str]) -> Disguised:
        """Return the program with neutral names, and with these in place of its `weights`.

        Comments, locations and metadata are dropped. Of `doubtful`, only `keywords` stay.
        """


class NeutralNames:
    """Hands out names such as `value_0`, and the same one each time that an old name comes."""

    def __init__(self, neutral: str) -> None:
        """Names that match the pattern `neutral` say nothing of their owner, and are kept."""
        self._neutral = re.compile(neutral)
        self._counts: dict[str, itertools.count[int]] = defaultdict(itertools.count)
        self.given: dict[str, str] = {}

    def __call__(self, old: str, kind: str) -> str:
        if not old or self._neutral.fullmatch(old):
            return old
        if old not in self.given:
            self.given[old] = f"{kind}_{next(self._counts[kind])}"
        return self.given[old]
