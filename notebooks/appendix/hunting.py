"""What the hunting lesson picks out of IR."""

import re

import kit

_INITIALIZER = re.compile(r"^  util\.initializer.*?^  }", re.M | re.S)
_MOVES_A_TENSOR = re.compile(r"dispatch|clone|global\.store(?!.*__size)")
_CLUTTER = re.compile(r" on\([^)]*\)|@_initializer\w+::| : .*")


def start_up_code(snapshot: kit.Snapshot) -> str:
    """The lines of its initializers that make, copy or store a tensor, without their types."""
    lines = "\n".join(_INITIALIZER.findall(snapshot.text)).splitlines()
    kept = (line.strip() for line in lines if _MOVES_A_TENSOR.search(line))
    return "\n".join(_CLUTTER.sub("", line) for line in kept)
