"""Keep this machine's paths out of what is meant to be sent to others."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

_PATH = re.compile(r"(?<![\w.:/<})\]-])/(?:[\w.+@~-]+/)+(?=[\w.+@~-])")
_PERSONAL = ("/home/", "/Users/", "/root/")
_SYSTEM = ("/usr/bin/", "/bin/", "/dev/", "/proc/self/")


class Scrubber:
    def __init__(self, renames: Mapping[str, str]) -> None:
        # These may hold spaces, which the pattern would stop at.
        places = {f"{place}/": "" for place in (Path.cwd(), Path.home()) if len(place.parts) > 1}
        self._renames = sorted({**places, **renames}.items(), key=lambda pair: -len(pair[0]))

    def __call__(self, text: str) -> str:
        """Cut each path down to its file name. ONNX's node names only look like paths, and stay."""
        for old, new in self._renames:
            # Were a folder dropped from between quotes, they could join to end a string.
            before = "" if new else r"(?=[\w.+@~-])"
            text = re.sub(rf"(?<![\w./-]){re.escape(old)}{before}", new.replace("\\", r"\\"), text)
        return _PATH.sub(lambda found: "" if _is_local(found[0]) else found[0], text)

    def throughout(self, value: Any) -> Any:
        """Scrub every text in JSON-like data, such as a notebook's output."""
        if isinstance(value, dict):
            return {
                self(k): v if k == "image/png" else self.throughout(v) for k, v in value.items()
            }
        if isinstance(value, list):
            return [self.throughout(item) for item in value]
        return self(value) if isinstance(value, str) else value


def _is_local(folder: str) -> bool:
    top = "/" + folder.split("/")[1]
    return folder.startswith(_PERSONAL) or (folder not in _SYSTEM and os.path.isdir(top))
