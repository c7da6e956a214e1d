"""IREE. The command reads this file as it starts, so the compiler itself is in `compiler.py`."""

from kit.core.options import Choice

DATA_TILING = Choice(("default", "off", "early", "late"))
