"""Describe this machine's CPU, on which a time depends."""

import functools
import platform
import re
from pathlib import Path

# The levels of the x86-64 psABI, each by a feature that it is the first to have.
_X86_LEVELS = {"avx512vl": "x86-64-v4", "avx2": "x86-64-v3", "sse4_2": "x86-64-v2"}


@functools.cache
def cpu_name() -> str:
    """Such as "AMD EPYC 7B13 (x86-64-v3)". Equal names mean much the same generated code."""
    listing = Path("/proc/cpuinfo")
    text = listing.read_text() if listing.exists() else ""
    model = re.search(r"^model name\s*: (.*)", text, re.M)
    features = set(text.split())
    level = next((name for key, name in _X86_LEVELS.items() if key in features), None)
    return f"{model[1] if model else platform.processor()} ({level or platform.machine()})".strip()
