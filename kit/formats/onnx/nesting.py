"""Refuse ONNX text that is nested more deeply than its libraries can take."""

import contextlib
import re
from collections.abc import Iterator
from itertools import accumulate

from google.protobuf.message import DecodeError

from kit.core.errors import KitError
from kit.core.reading import TOO_DEEP

# Protobuf gives up at about 30 graphs, one inside another. Far deeper, ONNX's parser crashes.
MOST_BRACKETS = 200
_BRACKET = re.compile(r'"(?:[^"\\]|\\.)*"|#[^\n]*|([({)}])')


@contextlib.contextmanager
def refusing_deep_nesting(text: str) -> Iterator[None]:
    """Raise `KitError` if `text`, which the block parses, is nested too deeply."""
    steps = (1 if bracket in "({" else -1 for bracket in _BRACKET.findall(text) if bracket)
    if max(accumulate(steps), default=0) > MOST_BRACKETS:
        raise KitError(TOO_DEEP)
    try:
        yield
    except DecodeError as error:  # of what ONNX's own parser has just encoded
        raise KitError(TOO_DEEP) from error
