"""Read what code generation chose for a kernel, in words that do not depend on the release."""

import re
from collections import defaultdict

_PIPELINE = re.compile(r"translation_info<(?:pipeline = )?(?:#[\w.]+<)?(?:LLVMGPU|CPU)?(\w+)")
_CONFIGURED = re.compile(r"(?:lowering_config|translation_info)<.*")
_SIZES = re.compile(r"(\w+) = (\[[\d\[\], ]*\]|#iree_gpu\.\w+<\w+>)")


def decisions(ir: str) -> dict[str, str]:
    """The pipeline, and each kind of tile size and instruction, op after op."""
    found = defaultdict(list)
    for name in _PIPELINE.findall(ir):
        found["pipeline"].append(name)
    for attribute in _CONFIGURED.findall(ir):
        for name, value in _SIZES.findall(attribute):
            if name != "pipeline":
                found[name].append(value)
    return {name: ", ".join(dict.fromkeys(values)) for name, values in found.items()}
