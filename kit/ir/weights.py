"""Keep large constants out of IR that is shown."""

import re
import zlib

from kit.core.format import languages


def without_weights(text: str) -> str:
    """Replace each weight with its checksum, so that a changed one is still a changed line."""
    for language in languages():
        for pattern in language.weights:
            text = re.sub(pattern, _elided, text)
    return text


def _elided(found: re.Match[str]) -> str:
    return found[0].replace(found[1], f'"elided {zlib.crc32(found[1].encode()):08x}"')
