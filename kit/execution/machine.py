"""Describe this machine's CPU, on which a time depends."""

import functools
import platform
import re
from pathlib import Path

# The levels of the x86-64 psABI, each by a feature that it is the first to have.
_X86_LEVELS = {"avx512vl": "x86-64-v4", "avx2": "x86-64-v3", "sse4_2": "x86-64-v2"}


@functools.cache
def cpu_name() -> str:
    """Return a name such as "AMD EPYC, family 25 model 1 (x86-64-v3)"."""
    listing = Path("/proc/cpuinfo")
    text = listing.read_text() if listing.exists() else ""
    fields = dict(re.findall(r"^(model name|cpu family|model|flags)\s*: (.*)", text, re.M))
    name = fields.get("model name") or platform.processor() or "a CPU"
    if "cpu family" in fields and "model" in fields:
        name += f", family {fields['cpu family']} model {fields['model']}"
    features = fields.get("flags", "").split()
    level = next((level for key, level in _X86_LEVELS.items() if key in features), None)
    return f"{name} ({level or platform.machine()})"
