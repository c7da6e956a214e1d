"""Keep large constants out of IR that is shown."""

import re
import zlib

_LARGE = re.compile(r'"0x[0-9A-Fa-f]{129,}"|(?<=dense<)\[(?:[^<>,\n]*,){16}[^<>\n]*\](?=>)')


def without_weights(text: str) -> str:
    """Replace each weight with its checksum, so that a changed one is still a changed line."""
    if '"0x' not in text and "dense<[" not in text:
        return text
    return _LARGE.sub(lambda found: f'"elided {zlib.crc32(found[0].encode()):08x}"', text)
